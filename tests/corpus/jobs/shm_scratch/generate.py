"""Writes ten sorted lanes of 28 MiB each, compressed."""
import random
import subprocess

random.seed(1)
bases = "".join(random.choices("ACGT", k=8182))
for lane in range(10):
    text = "".join(f"{number * 10 + lane:08}\t{bases}\n" for number in range(3584))
    subprocess.run(["zstd", "-q", "-o", f"lane{lane}.tsv.zst"], input=text.encode(), check=True)
