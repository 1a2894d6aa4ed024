#!/usr/bin/env python3
"""Replays the corpus's records through `malt-dump report`, and scores the verdicts against the truth.

It fails if under 90% of the runs have the first cause and the first site right, if a false cause is
stated as fact, or if any report breaks a rule that holds for all.
"""
from __future__ import annotations

import argparse
import itertools
import json
import lzma
import math
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus import BUILD_DIR, MIB, SETS, Job, Run, load_jobs

PASS_MARK = 0.9
NEARBY_LIMITS = 1.12  # about 10% apart
WIDEST_RANGE = 1 / 5  # of the limit
KILLS = ("oom-kill", "killed")
# How fast memory rose depends on the emulator and not on the job, so a spike counts as too small.
ACCEPTED_CAUSES = {"too-small": ("too-small", "spike"), "loading": ("too-small", "spike")}


def report(run: Run, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "node-1.0-n1.json").write_bytes(lzma.decompress(run.record.read_bytes()))
        done = subprocess.run([BUILD_DIR / "stage/bin/malt-dump", "report", *options, folder],
                              stdout=subprocess.PIPE, text=True)
    if not done.stdout:
        sys.exit(f"{run.name}: malt-dump report printed nothing, and ended with status {done.returncode}")
    return done.stdout


@dataclass
class Result:
    job: Job
    run: Run
    verdict: dict[str, Any]

    @property
    def cause(self) -> dict[str, Any]:
        return (self.verdict["causes"] or [{"kind": "none"}])[0]

    @property
    def site(self) -> dict[str, Any]:
        return (self.verdict["sites"] or [{}])[0]

    @property
    def cause_is_right(self) -> bool:
        kind = self.cause["kind"]
        if self.job.cause == "healthy":
            return self.verdict["outcome"] == "ok" and not self.cause.get("certain")
        if self.job.cause == "loading" and kind == "growth":
            return not self.cause.get("certain")
        return kind in ACCEPTED_CAUSES.get(self.job.cause, (self.job.cause,))

    @property
    def states_false_cause(self) -> bool:
        return bool(self.cause.get("certain")) and not self.cause_is_right

    @property
    def site_is_right(self) -> bool:
        if not self.job.lines and not self.job.patterns:
            return True
        script = self.verdict.get("script") or {}
        if self.job.lines & {(os.path.basename(self.site.get("file") or ""), self.site.get("line")),
                             (os.path.basename(script.get("path") or ""), script.get("line"))}:
            return True
        names = [self.site.get("label"), self.site.get("function"),
                 *(frame.get(key) for frame in self.site.get("stack", []) for key in ("function", "module"))]
        return any(pattern.search(name) for pattern in self.job.patterns for name in names if name)

    @property
    def is_right(self) -> bool:
        return self.cause_is_right and self.site_is_right

    def misses(self) -> list[str]:
        found = []
        if not self.cause_is_right:
            stated = ", STATED AS FACT" if self.states_false_cause else ""
            found.append(f"the cause is {self.job.cause}, not {self.cause['kind']}{stated}")
        if not self.site_is_right:
            truth = [f"{file}:{line}" for file, line in sorted(self.job.lines)]
            truth += [f"/{pattern.pattern}/" for pattern in self.job.patterns]
            found.append(f"the site is {' or '.join(truth)}, not {self.site.get('label') or self.site.get('function')}")
        return found

    def broken_rules(self) -> list[str]:
        limit, parts, sites = (self.verdict[key] for key in ("limit_bytes", "parts", "sites"))
        ranges = [site["resident_range"] for site in sites]
        labels = [site.get("label") for site in sites[:10]]
        summed = sum(size for kind, size in parts.items() if kind != "total")
        rules = [
            (summed == parts["total"], f"the parts sum to {summed} bytes, and their total is {parts['total']}"),
            (parts["total"] <= limit, f"the parts' total exceeds the limit by {parts['total'] - limit} bytes"),
            (all(high <= limit for _, high in ranges), "a site's resident range exceeds the limit"),
            (self.verdict["outcome"] not in KILLS or all(high - low <= limit * WIDEST_RANGE for low, high in ranges[:3]),
             "a range is wider than a fifth of the limit: "
             + ", ".join(f"{low // MIB}-{high // MIB} MiB" for low, high in ranges[:3])),
            (all(labels), "a site has no label"),
            (not all(labels) or len(set(labels)) == len(labels), "two of the first ten sites have the same label"),
            ((self.verdict["outcome"] == "ok") == (self.job.cause == "healthy"),
             f"the outcome is {self.verdict['outcome']}"),
        ]
        return [text for holds, text in rules if not holds]


def unstable_causes(results: list[Result]) -> list[str]:
    """A healthy job may be caught at any stage by its threshold, so only kills are compared."""
    return [f"{a.run.name}: the cause is {a.cause['kind']}, but {b.cause['kind']} at {b.run.limit}M"
            for a, b in itertools.combinations(results, 2)
            if a.job is b.job and a.job.cause != "healthy" and b.run.limit <= a.run.limit * NEARBY_LIMITS
            and a.cause["kind"] != b.cause["kind"]]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)} {sum(flags) / len(flags):.0%}" if flags else "-"


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def print_scores(results: list[Result]) -> None:
    rows = [["Set", "Jobs", "Cause right", "Site right", "Both", "False causes as fact"]]
    for name in (*SETS, "all"):
        chosen = [result for result in results if name in ("all", result.job.truth["set"])]
        if chosen:
            rows.append([name, str(len({result.job.name for result in chosen})),
                         share([result.cause_is_right for result in chosen]),
                         share([result.site_is_right for result in chosen]),
                         share([result.is_right for result in chosen]),
                         str(sum(result.states_false_cause for result in chosen))])
    print_table(rows)


def further_kills(ratio: float, factor: float) -> float:
    """After a request of that share of the need, if each later one is larger by the factor."""
    return max(0, math.ceil(-math.log(ratio, factor))) if ratio else math.inf


def print_retries(results: list[Result]) -> None:
    """Over the kills of jobs whose need is finite. No request counts as a retry that fails."""
    ours, doubled, ours_on_evidence, doubled_on_evidence = [], [], [], []
    names: list[str] = []
    # Later retries were not run. Each is taken to be as low as the lowest that the job was advised.
    least_factor: dict[str, float] = {}
    for result in results:
        if result.job.need is None or result.job.cause == "healthy":
            continue
        ours.append((result.verdict.get("retry_bytes") or 0) / (result.job.need * MIB))
        names.append(result.job.name)
        if ours[-1] and result.run.limit < result.job.need * 0.8:
            factor = ours[-1] * result.job.need / result.run.limit
            least_factor[result.job.name] = min(least_factor.get(result.job.name, factor), factor)
        doubled.append(2 * result.run.limit / result.job.need)
        if ours[-1] and (result.verdict.get("need") or {}).get("basis") not in (None, "guess"):
            ours_on_evidence.append(ours[-1])
            doubled_on_evidence.append(doubled[-1])
    print_table([["", "Doubling", "Ours"],
                 ["The first retry succeeds", *(share([ratio >= 1 for ratio in ratios]) for ratios in (doubled, ours))],
                 ["More kills than doubling", "",
                  share([further_kills(our, least_factor.get(name, 2)) > further_kills(their, 2)
                         for name, our, their in zip(names, ours, doubled)])],
                 [f"Median request / need, in the {len(ours_on_evidence)} runs with evidence",
                  *(f"{statistics.median(ratios):.2f}" if ratios else "-"
                    for ratios in (doubled_on_evidence, ours_on_evidence))]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="by default, all")
    parser.add_argument("--verbose", action="store_true", help="print each run's report as text")
    arguments = parser.parse_args()
    planned = [(job, run) for job in load_jobs(arguments.jobs) for run in job.runs()]
    faults = [f"{run.name}: it has no record" for _, run in planned if not run.record.exists()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda pair: Result(*pair, json.loads(report(pair[1], "--json"))),
                                [(job, run) for job, run in planned if run.record.exists()]))

    for result in results:
        if arguments.verbose:
            print(f"== {result.run.name}: {result.job.cause}, needs {result.job.truth['need']}\n{report(result.run)}")
        for miss in result.misses():
            print(f"miss: {result.run.name}: {miss}")
        faults += [f"{result.run.name}: {rule}" for rule in result.broken_rules()]
    for fault in (faults := faults + unstable_causes(results)):
        print(f"fault: {fault}")
    print_scores(results)
    print_retries(results)
    if (faults or any(result.states_false_cause for result in results)
            or sum(result.is_right for result in results) < PASS_MARK * len(results)):
        sys.exit("\nThe corpus fails.")


if __name__ == "__main__":
    main()
