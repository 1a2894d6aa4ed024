#!/usr/bin/env bats
# The unwind rules that a job's commands share must give the stacks that each would find by itself.
load ../common
load ledger

setup() {
    enter_scratch
    enter_spool_in_memory
}

teardown() { leave_spool_in_memory; }

# frames PROGRAM: the addresses of its largest stack, with the spool as earlier commands left it.
frames() {
    recorded 4096 "$1" deep 20
    jq -c '.stacks | max_by(.bytes) | .frames | map(.address)' report.json
}

# build BUILD_ID PROGRAM. Not every compiler asks for an id by itself.
build() { cc -O2 -D_GNU_SOURCE -pthread -Wl,--build-id="$1" "$TESTS_DIR/programs/stress.c" -o "$2"; }

# Copies a program, with zeros in place of its unwind data.
blank() {
    objcopy -O binary --only-section=.eh_frame "$1" data
    head -c "$(stat -c %s data)" /dev/zero >zeros
    objcopy --update-section .eh_frame=zeros "$1" "$2"
}

@test "a command takes the rules that an earlier one worked out" {
    build sha1 first
    blank first blanked
    expect_equal "$(frames ./blanked | jq length)" 1
    whole=$(frames ./first)
    (($(jq length <<<"$whole") > 20))
    expect_equal "$(frames ./blanked)" "$whole"
}

@test "but not those of another program, with its own build id, a made-up one or none" {
    for ids in 0x0000000000000001:0x0000000000000002 0x01:0x01 none:none; do
        build "${ids%:*}" first
        build "${ids#*:}" second
        blank second blanked
        (($(frames ./first | jq length) > 20))
        expect_equal "$(frames ./blanked | jq length)" 1
    done
}

@test "rules that were overwritten, cut short or cannot be opened change no stack" {
    build sha1 first
    whole=$(frames ./first)
    (($(jq length <<<"$whole") > 20))
    # The rules begin on the second page. Every set keeps its checks, in its first 24 bytes.
    python3 - spool/commands <<'PYTHON'
import sys
with open(sys.argv[1], "r+b") as file:
    spoilt = bytes(byte if at < 4096 or at % 64 < 24 else byte ^ 8 for at, byte in enumerate(file.read()))
    file.seek(0)
    file.write(spoilt)
PYTHON
    expect_equal "$(frames ./first)" "$whole"
    truncate -s 100 spool/commands
    expect_equal "$(frames ./first)" "$whole"
    echo mine >other
    ln -sf "$PWD/other" spool/commands
    expect_equal "$(frames ./first)" "$whole"
    expect_equal "$(<other)" mine
}

# A write to a file on a disk that has filled would kill the program.
@test "rules are not shared through a spool that is not in memory" {
    [[ $(stat -f -c %T .) != tmpfs ]] || skip "the scratch folder is in memory"
    leave_spool_in_memory
    rm spool && mkdir spool
    (($(frames "$PROGRAMS/stress" | jq length) > 20))
    [[ ! -e spool/commands ]]
}
