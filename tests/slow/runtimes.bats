#!/usr/bin/env bats
# shellcheck disable=SC2154 # start_watched sets started
# Software that Debian lacks, or that takes long. tests/slow/runtimes installs it.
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
    snapshot_of 600M "$JULIA" job.jl
    expect '.sites[0] | .label == "the Julia heap" and .resident_bytes > (200 | mib)'
    # Julia keeps 250 MiB of the hint for itself, and does little but collect if the rest is full.
    expect '.findings[0].remedy | (.setting | test("^--heap-size-hint=[0-9]+M$")) and .value > 250 + 1.5 * 200 and .value <= 600'
    run -0 watched "$JULIA" "$(jq -r '.findings[0].remedy.setting' report.json)" job.jl
    expect_equal "$output" "$("$JULIA" job.jl)"
}

@test "Rcpp's C++ lies beneath R's calls" {
    cat >kernel.cpp <<'SOURCE'
#include <Rcpp.h>
// [[Rcpp::export]]
Rcpp::NumericMatrix gram(int size) {
    return Rcpp::NumericMatrix(size, size);
}
// [[Rcpp::export]]
SEXP cache(int size) {
    return Rcpp::XPtr<std::vector<double>>(new std::vector<double>(size, 1.0));
}
// [[Rcpp::export]]
SEXP call_back(Rcpp::Function make) { return make(); }
// [[Rcpp::export]]
void refuse() { Rcpp::stop("refused"); }
SOURCE
    cat >job.R <<'SOURCE'
Rcpp::sourceCpp("kernel.cpp", cacheDir = "compiled")
fit <- function() gram(4096)
print(tryCatch(refuse(), error = conditionMessage))
a <- fit()
b <- cache(12 * 2^20)
ones <- function() rep(1, 8 * 2^20)
d <- call_back(ones)
print(c(length(a), sum(d)))
SOURCE
    Rscript job.R >plain
    watched --mem-limit=1G --on-exit Rscript job.R 2>log | diff plain -
    report
    expect '.sites[0] | .label == "gram < job.R:4" and any(.stack[]; .function == "fit") and (.stack | any((.file | endswith("kernel.cpp")) and .line == 4))'
    expect '.sites[1] | .label == "cache < job.R:5" and (.stack | any((.file | endswith("kernel.cpp")) and .line == 8))'
    expect '.sites[2].label | test("ones < .*job.R:7$")'
    expect_text "$(malt-dump report out)" 'gram[^ ]* kernel.cpp:4'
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
