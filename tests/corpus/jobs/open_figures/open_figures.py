"""A figure for each frame of a film. None is closed, so pyplot keeps each, with its canvas."""
import itertools
import os

import matplotlib.pyplot as plt
import numpy as np

x = np.linspace(0, 6, 50)
with open(os.devnull, "wb") as encoder:
    for frame in itertools.count():
        figure = plt.figure(figsize=(16, 9), dpi=120)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        axes.plot(x, np.sin(x + frame / 10))
        figure.savefig(encoder, format="rgba")  # the line to name
