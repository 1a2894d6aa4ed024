#!/usr/bin/env bats
# In the guest. The image has busybox, this machine's libc, and /opt/app, which is nowhere else.
load ../cluster/cluster

IMAGE=/opt/image.sqsh
PYXIS="required $BUILD_DIR/spank_pyxis.so"
OURS="required /opt/malt-dump/plugin/malt_dump.so"

setup_file() {
    local root=/run/image
    mkdir -p $root/{bin,etc,opt/app,root,tmp,run,var}
    cp "$PROGRAMS/leak" $root/opt/app
    cp /bin/busybox $root/bin && chroot $root /bin/busybox --install -s /bin
    ldd "$PROGRAMS/leak" | grep -oE '/[^ ]+' | xargs cp -L --parents -t $root
    grep ^root: /etc/passwd >$root/etc/passwd && grep ^root: /etc/group >$root/etc/group
    mksquashfs $root $IMAGE -quiet -no-progress -all-root

    cp -a "$BUILD_DIR/stage" /opt/malt-dump
    ln -s "$(realpath "$BUILD_DIR/enroot-bin")"/enroot* /usr/local/bin
    export MOUNTS
    MOUNTS=$(realpath "$BUILD_DIR/enroot-bin/../etc/enroot/mounts.d")/malt-dump.fstab
    # shellcheck disable=SC2016 # enroot expands it
    echo 'MALT_DUMP_IMAGE=${ENROOT_ROOTFS}' >"${MOUNTS%/*/*}/environ.d/malt-dump.env"
    touch /etc/{hostname,resolv.conf}
    install -d -o hpc /run/enroot
    printf '%s\n' "$OURS" "$PYXIS" >/etc/slurm/plugstack.conf
    cluster_start 3>&-
}

setup() {
    enter_job_folder
    printf '%s\n' "$OURS" "$PYXIS" >/etc/slurm/plugstack.conf
    agent=$(realpath /opt/malt-dump/agent)
    echo "$agent $agent none x-create=dir,bind,ro,nosuid" >"$MOUNTS"
}

teardown() { leave_job_folder; }

contained() { srun --mem=150M --malt-dump=oom --container-image=$IMAGE "$@"; }

expect_line_of_leak() {
    expect_text "$1" "hit its memory limit of 150 MiB.*remember leak.c:$(site_line leak.c leak) < main"
    report
    expect_site 0 remember leak.c leak
}

@test "a healthy job is undisturbed" {
    run -0 contained /opt/app/leak 5 0
    expect_equal "$output" finished
}

@test "a job is explained by the image's own binary, whether or not it is root in there" {
    for root in --container-remap-root --no-container-remap-root; do
        run ! contained $root /opt/app/leak
        expect_line_of_leak "$output"
        rm -r malt-dump-*
    done
}

@test "so is a batch script in a container, and one of two tasks" {
    as_user sbatch --wait --output=log --mem=150M --malt-dump=oom --container-image=$IMAGE --wrap /opt/app/leak || true
    await_jobs
    expect_line_of_leak "$(<log)"
    rm -r malt-dump-*
    # shellcheck disable=SC2016 # the task expands it
    run ! contained --nodes=1 --ntasks=2 sh -c '[ "$SLURM_PROCID" = 0 ] || exec /opt/app/leak'
    expect_line_of_leak "$output"
}

@test "without the mount the loader warns, the program runs, and its kill is still told" {
    rm "$MOUNTS"
    run -0 contained /opt/app/leak 5 0
    expect_equal "$(grep -v 'cannot be preloaded' <<<"$output")" finished
    run ! contained /opt/app/leak
    expect_text "$output" 'hit its memory limit of 150 MiB.*killed: .*/opt/app/leak.*has no profile'
}

@test "listed after pyxis, it says so in a container's job, and watches the others" {
    printf '%s\n' "$PYXIS" "$OURS" >/etc/slurm/plugstack.conf
    run -0 contained /opt/app/leak 5 0
    expect_text "$output" 'not watching this step: .*list malt_dump.so before it.*finished$'
    run ! srun --mem=150M --malt-dump=oom "$PROGRAMS/leak"
    expect_line_of_leak "$output"
    run -1 malt-dump check
    expect_text "$output" 'PROBLEM +pyxis comes before the plugin'
}
