"""Writes a few genes and many unsorted reads, as BED."""
import random

random.seed(1)
with open("genes.bed", "w") as genes:
    for number in range(20):
        print("chr1", number * 100000, number * 100000 + 5000, sep="\t", file=genes)
with open("reads.bed", "w") as reads:
    for _ in range(750000):
        start = random.randrange(2000000)
        print("chr1", start, start + 100, sep="\t", file=reads)
