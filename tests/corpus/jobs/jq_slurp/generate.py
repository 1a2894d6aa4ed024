"""Prints a track of grid points on each line, as JSON."""
import json
import random

random.seed(1)
for number in range(7500):
    points = [[random.randrange(10), random.randrange(10)] for _ in range(100)]
    print(json.dumps({"id": number, "points": points}, separators=(",", ":")))
