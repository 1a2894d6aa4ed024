"""A table of genotypes takes two bytes a value as text, and eight as pandas reads it by default."""
import pandas as pd

genotypes = pd.read_csv("genotypes.csv")  # the line to name
print(genotypes.shape)
