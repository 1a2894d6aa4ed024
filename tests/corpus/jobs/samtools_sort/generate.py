"""Prints unsorted long reads as SAM."""
import random

random.seed(1)
bases = "".join(random.choices("ACGT", k=2000))
print("@SQ\tSN:chr1\tLN:200000000")
for number in range(100000):
    position = random.randrange(1, 199000000)
    print(f"read{number}", 0, "chr1", position, 60, "2000M", "*", 0, 0, bases, "I" * 2000, sep="\t")
