"""Writes genotypes.csv."""
import numpy as np

with open("genotypes.csv", "w") as table:
    print(*(f"sample{number}" for number in range(40)), sep=",", file=table)
    rows = np.random.default_rng(1).integers(0, 3, (1000, 40))
    table.write("".join(",".join(map(str, row)) + "\n" for row in rows) * 400)
