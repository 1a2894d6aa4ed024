#!/usr/bin/env python3
"""check-profile.py FILE...: checks the rules that MALT 1.6's reader and viewer hold a profile to."""
import json
import re
import sys


class Matching:
    def __init__(self, pattern):
        self.pattern = pattern


class MapOf:
    def __init__(self, key, value):
        self.key, self.value = key, value


def each(names, shape):
    return {name: shape for name in names.split()}


HEX = Matching(r"0x[0-9a-f]+")
ADDRESS = Matching(r"(PY-)?0x[0-9a-f]+")
TALLY = each("count min max sum", int)
SERIES = {**each("start perPoints", int), "fields": [str], "values": [[int]], "peak": [int], "callsite": [HEX]}
AXIS = {**each("max size", int), "log": bool}
SCATTER = {"infos": each("xAxis yAxis", AXIS), "points": [each("x y v", int)]}
PROFILE = {
    "run": {**each("tool exe command hostname allocator", str), "runtime": int,
            "formatVersion": Matching(r"1\.6"), "date": Matching(r"\d{4}-\d\d-\d\d \d\d:\d\d")},
    "config": {
        "addr2line": each("bucket huge threads", int),
        "c": each("malloc mmap", bool),
        "distr": each("alloc-size realloc-jump", bool),
        "dump": {"after-seconds": int, "watch-dog": bool,
                 **each("on-alloc-count on-app-using-req on-app-using-rss on-app-using-virt on-signal "
                        "on-sys-full-at on-thread-stack-using", str)},
        "filter": {**each("childs enabled", bool), **each("exe ranks", str)},
        "info": {"hidden": bool},
        "max-stack": {"enabled": bool},
        "output": {**each("callgrind config indent json loop-suppress lua stack-tree", bool), **each("name verbosity", str)},
        "python": {**each("hide-imports instru mem mix obj raw", bool), **each("mode stack", str)},
        "sampling": {**each("count volume", int), "enabled": bool},
        "stack": {**each("enabled libunwind resolve", bool), "mode": str, "skip": int},
        "time": {**each("enabled linear", bool), "points": int},
        "tools": {"nm": bool, "nm-max-size": str},
        "trace": {"enabled": bool},
    },
    "stacks": {"count": int, "stats": [{"stack": [ADDRESS], "stackId": HEX, "infos": {
        **each("alloc free lifetime mmap munmap", TALLY),
        **each("aliveReq maxAliveReq globalPeak countZeros reallocCount reallocSumDelta", int)}}]},
    "sites": {"strings": [str], "instr": MapOf(ADDRESS, {}),
              "map": [{**each("lower upper offset", HEX), "aslrOffset": int, "file": str}]},
    "timeline": each("memoryTimeline systemTimeline memoryBandwidth", SERIES),
    "scatter": each("sizeOverTime lifetimeOverSize", SCATTER),
    "threads": [{
        "cntMemOps": int,
        "stats": each("malloc calloc realloc free posix_memalign aligned_alloc memalign valloc pvalloc", each("count sum time", int)),
        "stackMem": {**each("size total", int), "stack": [ADDRESS], "mem": [int], "timeprofiler": {
            **each("min max index timestamp", [int]), **each("peakMemory peakIndex peakTimesteamp", int), "linearIndex": bool}}}],
    "memStats": {"sizeMap": MapOf(Matching(r"\d+"), int), "reallocJump": [each("oldSize newSize count", int)], "globalVariables": {}},
    "globals": each("ticksPerSecond totalMemory freeMemoryAtStart cachedMemoryAtStart maxThreadCount", int),
    "leaks": [{"stack": [ADDRESS], **each("count memory", int)}],
    "domains": each("counters mem localPeak atGlobalPeak", each("c mmap pyObj pyMem pyRaw", int)),
    "maltDump": {"format": int},
}


def check_shape(value, shape, where):
    if isinstance(shape, dict):
        assert isinstance(value, dict), where
        for key, inner in shape.items():
            assert key in value, f"{where}.{key} is missing"
            check_shape(value[key], inner, f"{where}.{key}")
    elif isinstance(shape, list):
        assert isinstance(value, list), where
        for item in value:
            check_shape(item, shape[0], where + "[]")
    elif isinstance(shape, MapOf):
        for key, item in value.items():
            check_shape(key, shape.key, where)
            check_shape(item, shape.value, where)
    elif isinstance(shape, Matching):
        assert re.fullmatch(shape.pattern, value), f"{where}: {value}"
    else:
        assert type(value) is shape and (shape is not int or 0 <= value < 2**64), f"{where}: {value!r}"


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), "a key is repeated"
    return dict(pairs)


def check(path):
    with open(path, "rb") as file:
        text = file.read().decode("utf-8")
    outside_strings = re.sub(r'"(?:[^"\\]|\\.)*"', "", text)
    assert text.endswith("\n") and not re.search(r"null|E|\r", outside_strings), "syntax"
    assert "\\u" not in text.replace("\\\\", ""), "MALT does not decode escapes"
    profile = json.loads(text, object_pairs_hook=without_repeats)
    check_shape(profile, PROFILE, "")

    stats, sites, timeline = profile["stacks"]["stats"], profile["sites"], profile["timeline"]
    assert profile["threads"] and profile["stacks"]["count"] == len(stats)
    assert len({entry["stackId"] for entry in stats} - {"0x0"}) == len(stats)
    for entry in stats:
        assert entry["stack"] and all(address in sites["instr"] for address in entry["stack"])
        assert entry["infos"]["maxAliveReq"] >= entry["infos"]["aliveReq"]
    for place in sites["instr"].values():
        assert all(-1 <= place.get(key, -1) < len(sites["strings"]) for key in ("function", "file", "binary"))
    for name, columns in (("memoryTimeline", 5), ("systemTimeline", 3), ("memoryBandwidth", 4)):
        assert all(len(row) == columns for row in timeline[name]["values"] + [timeline[name]["peak"]]), name
    assert sum(leak["memory"] for leak in profile["leaks"]) == sum(entry["infos"]["aliveReq"] for entry in stats)


for argument in sys.argv[1:]:
    check(argument)
sys.exit(len(sys.argv) < 2)
