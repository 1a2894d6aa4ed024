"""Prints long reads of one amplicon as FASTQ."""
import random

random.seed(1)
bases = "".join(random.choices("ACGT", k=5000))
for number in range(15500):
    print(f"@read{number}", bases, "+", "I" * len(bases), sep="\n")
