"""A cache on a method has `self` in its keys, so it keeps every sample alive, with its database."""
import functools
import itertools
import sqlite3
import time


class Sample:
    def __init__(self, scans):
        self.database = sqlite3.connect(":memory:")
        self.database.execute("CREATE TABLE spectra(scan INTEGER, peaks BLOB)")
        rows = ((scan, bytes([scan + 1]) * 50000) for scan in range(scans))
        self.database.executemany("INSERT INTO spectra VALUES (?, ?)", rows)  # the line to name

    @functools.cache
    def size(self):
        return self.database.execute("SELECT sum(length(peaks)) FROM spectra").fetchone()[0]


total = 0
for number in itertools.count():
    total += Sample(20 + number % 11).size()
    time.sleep(0.05)
