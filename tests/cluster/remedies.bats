#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016 # bats sets output; inner shells expand their own arguments
# A job fails, the verdict's remedy is applied, and the job then finishes within the same limit.
load cluster

setup_file() { set_site && cluster_start 3>&-; }
setup() { enter_job_folder; }
teardown() { leave_job_folder; }

CURABLE=$PROGRAMS/curable

# fails CAUSE REMEDY ARGUMENT...: sets $value and $setting to the remedy's.
fails() {
    rm -rf malt-dump-*
    run srun --mem=64M --malt-dump=oom --malt-dump-profiles=0 "${@:3}"
    report
    expect ".causes[0] | .kind == \"$1\" and .remedy.kind == \"$2\"" || fail "$output"
    value=$(jq -r .causes[0].remedy.value report.json)
    setting=$(jq -r .causes[0].remedy.setting report.json)
}

finishes() {
    run -0 srun --mem=64M --malt-dump=oom "$@"
    expect_equal "$(count_lines malt-dump "$output")" 0
}

@test "freeing what leaked" {
    fails growth free "$CURABLE" leak
    finishes "$CURABLE" leak 1
}

@test "joining threads that have ended" {
    fails growth join-threads "$CURABLE" unjoined
    expect_site 0 start_thread curable.c thread
    finishes "$CURABLE" unjoined 1
}

@test "fewer threads" {
    fails thread-stacks threads "$CURABLE" threads
    finishes "$CURABLE" threads "$value"
}

@test "fewer arenas" {
    fails allocator-retention environment "$CURABLE" arenas
    expect '.parts.unexplained < (6 | mib)'
    # shellcheck disable=SC2086 # two variables
    finishes env $setting "$CURABLE" arenas
}

@test "fewer workers, whether they allocate or copy" {
    fails replicated workers "$CURABLE" workers
    finishes "$CURABLE" workers "$value"
    fails fork-copy workers "$CURABLE" copies
    finishes "$CURABLE" copies "$value"
}

@test "fewer tasks on a node" {
    fails replicated tasks-per-node --nodes=1 --ntasks=4 "$PROGRAMS/causes" replicated 56
    finishes --nodes=2 --ntasks=4 "$setting" "$PROGRAMS/causes" replicated 56
}

@test "a rank that holds no more than the others" {
    fails imbalance balance --nodes=1 --ntasks=3 "$PROGRAMS/causes" imbalance 64
    finishes --nodes=1 --ntasks=3 env BALANCED=1 "$PROGRAMS/causes" imbalance 64
}

@test "fewer segments" {
    fails shared-memory fewer-segments "$CURABLE" segments
    expect_site 0 segments curable.c batch
    finishes "$CURABLE" segments 4
}

@test "files on a disk" {
    fails shared-memory files-on-disk sh -c 'head -c 30M /dev/zero >/dev/shm/a && exec "$0" shared-file 64' "$PROGRAMS/causes"
    rm "$(node_root n1)"/dev/shm/{a,scratch.dat}
    disk=$(mktemp "$BUILD_DIR/scratch.XXXXXX") && chmod a+w "$disk"
    finishes dd if=/dev/zero of="$disk" bs=1M count=128 status=none || { rm "$disk" && false; }
    rm "$disk"
}

@test "no huge pages" {
    fails huge-pages no-huge-pages "$PROGRAMS/causes" huge-pages 64
    # prctl(PR_SET_THP_DISABLE, 1), which an exec keeps.
    finishes perl -e 'syscall(157, 41, 1, 0, 0, 0); exec @ARGV' "$PROGRAMS/causes" huge-pages 64
}

@test "a smaller buffer" {
    # Under its own name sort is told its option, which settings.bats follows.
    cp "$(command -v sort)" order
    script='yes "$(printf %01000d 0)" | head -n 100000 | LC_ALL=C ./order -S "$0" >/dev/null'
    # The guest's /tmp is in memory.
    spill=$(mktemp -d "$BUILD_DIR/spill.XXXXXX") && chmod a+rwx "$spill"
    TMPDIR=$spill fails too-small smaller-buffer sh -c "$script" 80%
    TMPDIR=$spill finishes sh -c "$script" "${value}M"
    rm -r "$spill"
}

@test "a higher ulimit -v, -d or -s, and a larger OMP_STACKSIZE" {
    for limit in v d; do
        fails address-space ulimit sh -c "ulimit -$limit 400000; exec $PROGRAMS/refusals large"
        finishes --mem=1G sh -c "$setting; exec $PROGRAMS/refusals large"
    done
    fails stack-overflow ulimit --malt-dump-on-thread-stack-using=200% sh -c "ulimit -s 8192; exec $PROGRAMS/fields automatic"
    finishes --mem=1G sh -c "$setting; exec $PROGRAMS/fields automatic"
    fails stack-overflow environment --malt-dump-on-thread-stack-using=200% env OMP_STACKSIZE=2M "$PROGRAMS/fields" openmp
    finishes --mem=1G env "$setting" "$PROGRAMS/fields" openmp
}
