"""Writes a table of word vectors, of 36 MiB."""
import numpy as np

np.save("vectors.npy", np.random.default_rng(1).random((36864, 256), np.float32))
