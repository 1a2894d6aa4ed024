"""Prints a name and a sequence on each line."""
import random

random.seed(1)
bases = "".join(random.choices("ACGT", k=3000))
for number in range(110000):
    start = random.randrange(1000)
    print(f"contig{number}\t{bases[start : start + 2000]}")
