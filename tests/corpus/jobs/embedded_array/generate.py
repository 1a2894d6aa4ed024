"""Prints a file as a C array, as `xxd -i` does. The compiler keeps a tree node for each byte."""
import random

random.seed(1)
print("const unsigned char firmware[] = {")
for _ in range(150000):
    print(*random.randbytes(16), sep=",", end=",\n")
print("};")
