"""Writes a folder of 8-bit images."""
from pathlib import Path

import numpy as np

Path("images").mkdir()
random = np.random.default_rng(1)
for number in range(36):
    np.save(f"images/slide{number:02}.npy", random.integers(0, 256, (512, 512, 3), np.uint8))
