"""A monitor keeps sixteen values of each frame. A slice is a view, so each keeps its whole frame."""
import itertools
import time

import numpy as np

dark = np.full((512, 512), 0.25)


def calibrated_frame(number):
    return dark + number  # the line to name


history = []
for number in itertools.count():
    frame = calibrated_frame(number)
    history.append(frame[256, :16])
    time.sleep(0.08)
