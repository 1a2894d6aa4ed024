"""Each star is matched to the nearest of a catalogue, from a table of all distances. It fits."""
import time

import numpy as np
from scipy.spatial.distance import cdist

random = np.random.default_rng(1)
distances = cdist(random.random((5000, 2)), random.random((6000, 2)), "cityblock")
print(distances.argmin(axis=1)[:5])
time.sleep(1)
