"""A camera fills a ring of 8-bit frames, and use is steady. The closing statistics take each
pixel's deviation, for which numpy makes a temporary eight times the size of the ring."""
import time

import numpy as np

ring = np.ones((88, 512, 512), np.uint8)
for exposure in range(200):
    ring[exposure % len(ring)] = exposure
    time.sleep(0.1)
noise = ring.std(axis=0)  # the line to name
print(noise.max())
