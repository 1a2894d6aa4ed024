"""Writes a mostly empty disk image."""
import random

random.seed(1)
with open("disk.img", "wb") as image:
    for _ in range(3072):
        image.write(random.randbytes(64).ljust(32768, b"\0"))
