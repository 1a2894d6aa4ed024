"""Writes frames.h5, whose frames all hold the fill value."""
import h5py

with h5py.File("frames.h5", "w") as run:
    run.create_dataset("frames", (330, 1024, 1024), "u2", chunks=(1, 1024, 1024), fillvalue=7)
