#!/usr/bin/env bats
# In a guest with 4 CPUs and two NUMA nodes of 1 GiB.
load ../cluster/cluster

setup_file() { set_site && cluster_start 3>&-; }
setup() { enter_job_folder; }
teardown() { leave_job_folder; }

@test "a task that is bound to one NUMA node dies at half of the memory" {
    run ! srun --mem=1400M --malt-dump=oom numactl --membind=1 "$PROGRAMS/leak" 1300 2
    expect_text "$output" 'only NUMA node 1, with [0-9]+ MiB of this node'
    report
    expect '.outcome == "oom-kill" and [.causes[].kind] == ["numa-bound"]'
    expect_site 0 remember leak.c leak
    run -0 srun --mem=1400M --malt-dump=oom "$PROGRAMS/leak" 1300 2
}

@test "a kill under the limit blames the node" {
    # What another job left in /dev/shm.
    mkdir /run/ballast && mount -t tmpfs -o size=2G tmpfs /run/ballast && fallocate -l 1200M /run/ballast/file
    run ! srun --mem=1400M --malt-dump=oom "$PROGRAMS/leak" 1300 2
    umount /run/ballast
    expect_text "$output" 'the node was short of memory, not the job'
    report
    expect '[.causes[].kind] == ["node-short"] and .causes[0].remedy.kind == "run-again"'
    run -0 srun --mem=1400M --malt-dump=oom "$PROGRAMS/leak" 1300 2
}

@test "a job with no limit fits on a node with more memory free" {
    mkdir -p /run/ballast && mount -t tmpfs -o size=2G tmpfs /run/ballast && fallocate -l 1200M /run/ballast/file
    run ! as_user malt-dump run --at=oom --dir=out "$PROGRAMS/leak" 1000 2
    umount /run/ballast
    report out
    expect 'any(.causes[]; .remedy.kind == "emptier-node")'
    run -0 as_user malt-dump run --at=oom "$PROGRAMS/leak" 1000 2
}

@test "and so does one of a job whose page cache keeps reaching its limit" {
    input=$(mktemp "$BUILD_DIR/input.XXXXXX")
    truncate -s 500M "$input" && chmod a+r "$input"
    start_srun --mem=300M --malt-dump=oom sh -c "cat $input >/dev/null; while cat $input; do :; done >/dev/null & exec $PROGRAMS/leak 100 0"
    wait_until test -s ready
    mkdir -p /run/ballast && mount -t tmpfs -o size=4G tmpfs /run/ballast
    until is_gone "$(<ready)"; do head -c 20M /dev/zero >>/run/ballast/file; done
    umount /run/ballast
    release || true
    rm "$input"
    report
    expect '[.causes[].kind] == ["node-short"]'
}

@test "a pool that is sized by the node" {
    run srun --mem=200M --cpus-per-task=1 --malt-dump=oom "$PROGRAMS/causes" pool 200
    expect_text "$output" "4 workers .* the node's 4 CPUs, but the job has 1"
    report
    expect '.causes[0] | .kind == "runtime-heap" and .remedy.value == 1'
    run -0 srun --mem=200M --cpus-per-task=1 --malt-dump=oom env WORKERS=1 "$PROGRAMS/causes" pool 200
}

@test "a JVM whose -Xmx is the limit" {
    echo 'public class Hoard { public static void main(String[] arguments) {
        var kept = new java.util.ArrayList<byte[]>(); for (;;) kept.add(new byte[50000]); } }' >Hoard.java
    javac -J-Xint -J-XX:+UseSerialGC Hoard.java
    run ! srun --mem=200M --malt-dump=oom java -Xmx200m -XX:+UseSerialGC Hoard
    expect_text "$output" '-Xmx200m lets .*use -Xmx133m'
    report
    expect '.causes[0].kind == "runtime-heap"'
}
