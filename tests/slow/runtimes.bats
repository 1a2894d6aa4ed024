#!/usr/bin/env bats
# shellcheck disable=SC2154 # start_watched sets started
# Software that Debian lacks. tests/slow/runtimes installs it.
load ../common

setup() { enter_scratch; }
teardown() { release; }

# snapshot_of LIMIT COMMAND...: the report of a job that makes ./ready, and then waits for ./go.
snapshot_of() {
    start_watched --at=oom --mem-limit="$1" "${@:2}"
    wait_until test -e ready
    malt-dump snapshot --spool=spool "$started"
    release
    report --dump=1 out
}

@test "Julia's heap, and the hint that keeps its garbage within the limit" {
    cat >job.jl <<'SOURCE'
kept = [ones(2^17) for _ in 1:200]
touch("ready")
while !isfile("go") sleep(0.1) end
println(sum(sum, kept))
SOURCE
    snapshot_of 400M "$JULIA" job.jl
    expect '.sites[0] | .label == "the Julia heap" and .resident_bytes > (200 | mib)'
    expect '.findings[0].remedy.setting | test("^--heap-size-hint=[0-9]+M$")'
    run -0 watched "$JULIA" "$(jq -r '.findings[0].remedy.setting' report.json)" job.jl
    expect_equal "$output" "$("$JULIA" job.jl)"
}

# expect_library NAME CODE: that line of Python makes 90 MiB or more on the library's threads.
expect_library() {
    printf '%s\n' 'import os, time, polars, pyarrow.csv' "kept = $2" 'open("ready", "w")' \
        'while not os.path.exists("go"): time.sleep(0.1)' >job.py
    snapshot_of 1G "$FRAMES_PYTHON" job.py
    expect ".sites[0] | .label == \"<module> job.py:2 (meanwhile, in a thread of $1)\" and .resident_bytes > (45 | mib)"
}

@test "polars" {
    expect_library polars 'polars.LazyFrame({"a": range(3000)}).join(polars.LazyFrame({"b": range(4000)}), how="cross").with_columns(c=polars.col("a") * polars.col("b")).collect()'
}

@test "pyarrow" {
    yes 1,2,3,4 | head -n 4000000 >table.csv
    expect_library pyarrow 'pyarrow.csv.read_csv("table.csv")'
}
