#!/usr/bin/env python3
"""Measures what jobs need, on this machine, with no limit and without malt-dump.

The need is the peak of the processes' Pss_Anon and Pss_Shmem, plus the pages of shared segments that
they hold open and have not mapped. Polling can miss a short peak, so the largest process's maxrss,
less its mapped files, counts too. A job that is unbounded is stopped at twice its highest limit,
and any job after 40 s.
"""
from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from corpus import MIB, Job, load_jobs

POLL_SECONDS = 0.01
LONGEST_SECONDS = 40


def descendants(pid: int) -> list[int]:
    try:
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in (task / "children").read_text().split()]
    except OSError:
        return []
    return [pid, *(descendant for child in children for descendant in descendants(child))]


def field(text: str, name: str) -> int:
    return sum(int(kib) << 10 for kib in re.findall(rf"^{name}:\s+(\d+) kB", text, re.MULTILINE))


def open_segments(pid: int) -> dict[int, int]:
    """Bytes by inode."""
    descriptors = [path for path in Path(f"/proc/{pid}/fd").iterdir()
                   if os.readlink(path).startswith(("/dev/shm/", "/memfd:"))]
    return {status.st_ino: status.st_blocks * 512 for status in map(os.stat, descriptors)}


def usage(pids: list[int]) -> tuple[int, int]:
    """What the processes hold together, and the most that one has resident of mapped files."""
    held = files = 0
    unmapped: dict[int, int] = {}
    mapped: set[int] = set()
    for pid in pids:
        try:
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            held += field(rollup, "Pss_Anon") + field(rollup, "Pss_Shmem")
            files = max(files, field(Path(f"/proc/{pid}/status").read_text(), "RssFile"))
            unmapped.update(open_segments(pid))
            if field(rollup, "Pss_Shmem"):
                mapped.update(int(line.split()[4]) for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
        except OSError:  # it has ended
            continue
    return held + sum(size for inode, size in unmapped.items() if inode not in mapped), files


def measure(job: Job) -> str:
    highest = max(job.limits())
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(job.ranks)] * (job.ranks > 1)
    began = time.monotonic()
    process = subprocess.Popen([*job.clean_environment(), *launcher, *job.command(highest)], cwd=job.folder,
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True)
    polled = files = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        pids = descendants(process.pid)
        held, mapped_files = usage(pids[1:] if launcher else pids)
        polled, files = max(polled, held), max(files, mapped_files)
        if (job.need is None and polled > 2 * highest * MIB) or time.monotonic() - began > LONGEST_SECONDS:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            return f"stopped at {polled // MIB} MiB, after {time.monotonic() - began:.1f} s"
        time.sleep(POLL_SECONDS if job.need else 1)
    _, status, resources = ended
    largest = (resources.ru_maxrss << 10) - files
    return (f"needs {round(max(polled, largest) / MIB)} MiB (polled {polled // MIB}, by maxrss {largest // MIB}), "
            f"status {os.waitstatus_to_exitcode(status)}, {resources.ru_utime + resources.ru_stime:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB")
    for job in load_jobs(parser.parse_args().jobs):
        job.build()
        print(f"{job.name}: {measure(job)}; its truth says {job.truth['need']}", flush=True)


if __name__ == "__main__":
    main()
