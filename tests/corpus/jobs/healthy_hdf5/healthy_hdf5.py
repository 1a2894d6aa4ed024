"""Frames of a detector are read from HDF5 in slabs. Each slab nearly fills the limit, and is freed
before the next is read."""
import time

import h5py

with h5py.File("frames.h5") as run:
    frames = run["frames"]
    for start in range(0, len(frames), 110):
        slab = frames[start : start + 110]
        print(slab[:, 512, 512].mean())
        time.sleep(1)
        del slab
