"""A training set is read whole, file by file. Scaling turns each byte into a float of eight."""
from pathlib import Path

import numpy as np


def load_images(folder):
    images = []
    for path in sorted(Path(folder).glob("*.npy")):
        pixels = np.load(path)
        images.append(pixels / 255)  # the line to name
    return images


training_set = load_images("images")
print(len(training_set), sum(image[0, 0, 0] for image in training_set))
