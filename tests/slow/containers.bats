#!/usr/bin/env bats
# In the guest. IMAGE is a folder, and IMAGE.sif was made of it. /opt/app is nowhere else.
load ../cluster/cluster

setup_file() {
    export CONFIG
    CONFIG=$("$APPTAINER" buildcfg | sed -n 's/^APPTAINER_CONF_FILE=//p')
    cp "$CONFIG" /run/apptainer.conf
    # Where a package would put it.
    cp -a "$BUILD_DIR/stage" /opt/malt-dump
    chmod 666 /dev/fuse
    set_site && cluster_start 3>&-
}

setup() {
    PLUGIN=/opt/malt-dump/plugin/malt_dump.so enter_job_folder
    PATH=$PATH:$(dirname "$APPTAINER")
    { cat /run/apptainer.conf && echo "bind path = $(realpath /opt/malt-dump/agent)"; } >"$CONFIG"
}

teardown() { leave_job_folder; }

contained() { srun --mem=150M --malt-dump=oom apptainer --silent exec "$@"; }

expect_full_profile() {
    expect_text "$output" "hit its memory limit of 150 MiB.*remember leak.c:$(site_line leak.c leak) < main leak.c:$(site_line leak.c step)"
    report
    expect_site 0 remember leak.c leak
    expect '.sites[0] | (.stack_is_cut | not) and (.stack | any(.function == "__libc_start_main"))'
    "$TESTS_DIR/check-profile.py" malt-dump-*/malt-leak-*
    (($(at_site malt-dump-*/malt-leak-* leak.c leak .aliveReq) > 50 * MIB))
}

expect_verdict_without_sites() {
    expect_text "$output" 'hit its memory limit of 150 MiB.*killed: .*/opt/app/leak.*has no profile'
    report
    expect '.outcome == "oom-kill" and .peak_bytes == (150 | mib) and all(.sites[]; .function != "remember")'
}

@test "an older glibc with no libunwind gives whole stacks, named from the image's folder" {
    [[ -e $(echo "$IMAGE"/lib/*/libc-2.31.so) && -z $(find "$IMAGE" -name 'libunwind*') ]]
    run ! contained "$IMAGE" /opt/app/leak
    expect_full_profile
}

@test "names come out of a SIF file, which is no longer mounted after the kill" {
    run ! contained "$IMAGE.sif" /opt/app/leak
    expect_full_profile
}

@test "with --containall the program is undisturbed, and its kill is still told" {
    run -0 contained --containall "$IMAGE" /opt/app/leak 5 0
    expect_equal "$output" finished
    run ! contained --containall "$IMAGE" /opt/app/leak
    expect_verdict_without_sites
}

@test "without the bind path the loader warns, the program runs, and its kill is still told" {
    cp /run/apptainer.conf "$CONFIG"
    run -0 contained "$IMAGE" /opt/app/leak 5 0
    expect_equal "$(grep -v 'cannot be preloaded' <<<"$output")" finished
    run ! contained "$IMAGE" /opt/app/leak
    expect_verdict_without_sites
}

@test "a program of musl's, as in Alpine, is undisturbed" {
    run -0 contained "$IMAGE" /opt/app/leak-musl 5 0
    expect_equal "$output" finished
}
