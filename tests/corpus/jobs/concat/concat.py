"""Thirty tables are made, and then joined. The join copies them all, and their indexes."""
import numpy as np
import pandas as pd

parts = [pd.DataFrame({"x": np.arange(6e5)}) for _ in range(30)]  # the line to name, early in the join
print(len(pd.concat(parts)))  # the line to name, later
