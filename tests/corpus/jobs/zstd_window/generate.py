"""Prints 320 snapshots of 1 MiB, which differ only in their headers."""
import random
import sys

random.seed(1)
body = random.randbytes((1 << 20) - 4096)
for _ in range(320):
    sys.stdout.buffer.write(random.randbytes(4096) + body)
