"""Each of six workers loads the same table of word vectors for itself. One copy would do."""
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

vectors = None


def load_vectors():
    global vectors
    vectors = np.load("vectors.npy")  # the line to name


def embed(document):
    time.sleep(1)
    return float(vectors[document : document + 100].mean())


if __name__ == "__main__":
    with ProcessPoolExecutor(6, initializer=load_vectors) as pool:
        print(sum(pool.map(embed, range(18))))
