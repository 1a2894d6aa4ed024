#!/usr/bin/env bats
# shellcheck disable=SC2154 # cluster.bash sets job and started
# Ways in which sites configure Slurm.
load cluster

setup() { enter_job_folder; }
teardown() { leave_job_folder; }

explains_a_kill() {
    run ! srun --nodes=2 --mem=100M --malt-dump=oom "$@"
    expect_text "$output" "step 0 on n[12] hit its memory limit of 100 MiB.*remember leak.c:$(site_line leak.c leak)"
    report
    expect '[.victims[].node] | sort == ["n1", "n2"]'
}

# is_silent_on_scancel MIB: of a job that has leaked that much, and is near its limit.
is_silent_on_scancel() {
    rm -f ready go
    start_srun --mem=100M --malt-dump=oom "$PROGRAMS/leak" "$1" 0
    wait_until test -s ready
    scancel --signal=KILL "$(running_job).0"
    release || true
    expect_equal "$(count_lines malt-dump "$(<log)")" 0
}

@test "job_container/tmpfs, where the tasks' /dev/shm and /tmp are not slurmstepd's" {
    # The build may lie in /tmp, which the job will not see.
    cp -a "$BUILD_DIR/stage" "$PROGRAMS/leak" .
    PLUGIN=$PWD/stage/plugin/malt_dump.so set_site
    mkdir -p /run/containers/{n1,n2}
    printf 'NodeName=n%d AutoBasePath=true BasePath=/run/containers/n%d\n' 1 1 2 2 >/etc/slurm/job_container.conf
    cluster_start JobContainerType=job_container/tmpfs PrologFlags=Contain 3>&-
    start_srun --mem=100M --malt-dump=oom sh -c "cp leak /tmp/private && exec /tmp/private 1000 5 10 65536 20"
    wait_until test -s ready
    expect_equal "$(spool_files)" ""

    # Only a finisher that has joined the namespace can find the ledger, and the program.
    kill -KILL "$(pgrep -of "malt-dump watch /dev/shm/malt-dump-4242-$(running_job) ")"
    release || true
    expect_text "$(<log)" "killed: rank 0, pid $(<ready).*remember leak.c:$(site_line leak.c leak)"
    rm -r malt-dump-*
    explains_a_kill ./leak
}

@test "proctrack/linuxproc, which does not know of the watcher" {
    cluster_start ProctrackType=proctrack/linuxproc 3>&-
    explains_a_kill "$PROGRAMS/leak"
    is_silent_on_scancel 80
}

@test "with ConstrainRAMSpace=no the limit is Slurm's allocation" {
    cluster_start ConstrainRAMSpace=no 3>&-
    run -0 srun --mem=100M --malt-dump sh -c "printenv MALT_DUMP_MEM_LIMIT; $PROGRAMS/leak 110 20"
    expect_text "$output" "^$((100 * MIB)).*n1 passed 80% of its 100 MiB"
    report
    expect '.limit_source == "scheduler" and .outcome == "ok"'
}

@test "with no cgroups at all, OverMemoryKill is explained, and scancel is not" {
    cluster_start ProctrackType=proctrack/linuxproc TaskPlugin=task/none JobAcctGatherType=jobacct_gather/linux \
        JobAcctGatherFrequency=task=1 JobAcctGatherParams=OverMemoryKill 3>&-
    start_srun --mem=100M --malt-dump=oom "$PROGRAMS/leak" 1000 50 10 65536 80
    wait_until test -s ready
    as_user malt-dump status "$(running_job)"
    release || true
    expect_text "$(<log)" "was killed, not by the kernel.*killed: rank 0.*remember leak.c:$(site_line leak.c leak)"
    report
    expect '.outcome == "killed" and .victims[0].rank == 0'

    is_silent_on_scancel 82
}

@test "AllowedRAMSpace above 100: percentages are of the allocation" {
    cluster_start AllowedRAMSpace=150 3>&-
    run -0 srun --mem=100M --malt-dump sh -c "printenv MALT_DUMP_MEM_LIMIT; $PROGRAMS/leak 75 20"
    expect_text "$output" "^$((100 * MIB)).*n1 passed 80% of its 100 MiB"
}
