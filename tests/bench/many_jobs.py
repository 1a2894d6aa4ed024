#!/usr/bin/env python3
"""many_jobs.py MALT_DUMP [TASKS]: times summary and report on an array of the corpus's records."""
import lzma
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ARRAY = 1000


def write_array(parent: Path, tasks: int) -> int:
    """Returns the bytes written. As under Slurm, the last task has the array's own id."""
    corpus = Path(__file__).resolve().parent.parent / "corpus" / "records"
    records = [lzma.decompress(path.read_bytes()) for path in sorted(corpus.glob("*/*.json.xz"))]
    size = 0
    for index in range(tasks):
        job = ARRAY + (index + 1) % tasks
        names = b'"id":"%d","array_job":"%d","array_index":%d' % (job, ARRAY, index)
        folder = parent / f"malt-dump-{job}"
        folder.mkdir()
        record = re.sub(rb'"id":"\d+"', names, records[index % len(records)], count=1)
        size += (folder / f"node-{job}.0-n1.json").write_bytes(record)
    return size


def measure(command: list[str], folder: str) -> None:
    began = time.monotonic()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, env={"HOME": folder})
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    print(
        f"{' '.join(command[1:]):24} {time.monotonic() - began:6.2f} s"
        f" {usage.ru_utime + usage.ru_stime:6.2f} s of CPU {usage.ru_maxrss >> 10:5} MiB"
    )


def main() -> None:
    program = os.path.abspath(sys.argv[1])
    tasks = int(sys.argv[2]) if len(sys.argv) > 2 else 10_000
    with tempfile.TemporaryDirectory() as folder:
        print(f"{tasks} tasks, with {write_array(Path(folder), tasks) >> 20} MiB of records")
        for words in ("summary .", f"summary --json {ARRAY}", f"report {ARRAY}", f"report {ARRAY}_{tasks // 2}"):
            measure([program, *words.split()], folder)


if __name__ == "__main__":
    main()
