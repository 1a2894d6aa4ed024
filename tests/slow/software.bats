#!/usr/bin/env bats
# Real software, which must do under the agent what it does without.
export BATS_TEST_TIMEOUT=3000
load ../common

setup() { enter_scratch; }

# agrees FILTER COMMAND...: what FILTER makes of the output is the same plain, sampled and exact.
agrees() {
    local filter=$1 sample
    shift
    { "$@" 2>&1 3>&- && echo "status 0" || echo "status $?"; } | $filter >plain
    sed 's/^/# /' plain >&3
    for sample in 64K all; do
        { watched --at=oom --sample=$sample "$@" 2>&1 3>&- && echo "status 0" || echo "status $?"; } | $filter | diff plain -
    done
    expect_no_leftovers
}

count_outcomes() { grep -oE '^status .*|^Ran [0-9]+ tests|^(OK|FAILED).*|^(FAIL|ERROR): [^ ]+' | sort | uniq -c; }

@test "CPython's tests of threading, subprocess, os, mmap and ctypes" {
    agrees count_outcomes /usr/bin/python3 -m test -v -j 4 test_threading test_subprocess test_os test_mmap test_ctypes
    grep -q 'Ran [1-9][0-9][0-9] tests' plain
}

@test "CPython's tests of signal and multiprocessing" {
    agrees count_outcomes /usr/bin/python3 -m test -v -j 2 test_signal test_multiprocessing_fork
    grep -q 'Ran [1-9][0-9][0-9] tests' plain
}

@test "Java, with a stack overflow of its own" {
    cat >Work.java <<'SOURCE'
public class Work {
    static int descend() { return descend() + 1; }
    public static void main(String[] arguments) {
        System.out.println(java.util.stream.IntStream.range(0, 3000000).parallel().mapToObj(String::valueOf).distinct().count());
        try { descend(); } catch (StackOverflowError error) { System.out.println("caught"); }
    }
}
SOURCE
    agrees cat java Work.java
    run -0 watched --on-thread-stack-using=500% --on-signal=USR1 java Work.java
    expect_equal "$output" $'3000000\ncaught'
}

@test "Node, with a worker and a child" {
    agrees cat node -e 'const { Worker } = require("worker_threads");
        new Worker("require(\"worker_threads\").parentPort.postMessage(Array.from({length: 2e6}, (_, i) => String(i)).join().length)", {eval: true})
            .on("message", length => console.log(length, require("child_process").execSync("echo child").toString()))'
}

@test "R, with workers, source references and the compiler" {
    cat >work.R <<'SOURCE'
set.seed(1)
fit <- function(size) round(coef(lm(y ~ x, data.frame(x = seq_len(size), y = cumsum(runif(size))))), 6)
print(sapply(c(1e3, 1e5, 3e5), fit))
print(unlist(parallel::mclapply(1:4, function(n) sum(dist(matrix(seq_len(600 * n), ncol = 2))), mc.cores = 2)))
print(data.table::data.table(a = rep(1:5, 4e5), b = 1:2e6)[, .(total = sum(as.numeric(b))), by = a])
print(tryCatch(numeric(2^45), error = conditionMessage))
SOURCE
    agrees cat Rscript work.R
    agrees cat Rscript -e 'source("work.R", keep.source = TRUE)'
}

@test "Open MPI" {
    agrees cat mpirun.openmpi --allow-run-as-root --oversubscribe -n 4 "$PROGRAMS/ranks-openmpi" 1 10 10
    grep -qx 'status 0' plain
}
