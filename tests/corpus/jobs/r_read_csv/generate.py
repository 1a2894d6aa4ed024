"""Writes counts.csv."""
import random

random.seed(1)
with open("counts.csv", "w") as table:
    print(*(f"cell{number}" for number in range(40)), sep=",", file=table)
    table.write("".join(",".join(random.choices("0000000123", k=40)) + "\n" for _ in range(1000)) * 270)
