#!/usr/bin/env bats
# shellcheck disable=SC2016 # $printed is jq's
load ../common
load ledger

setup() { enter_scratch; }

SUBJECT=$PROGRAMS/mapper
site() { echo "[.stacks[] | $(at "$SUBJECT" mapper.c "$1")]"; }

@test "a file in memory is listed under the first call that mapped it shared and writable" {
    recorded 1048576 "$SUBJECT" segments
    PRINTED=printed expect_ledger '(.segments | map(.file)) == $printed'
    expect_ledger "(.segments | map(.stack)) == ($(site first-mapping) + $(site populated) | map(.id))"
    expect_ledger 'all(.stacks[]; .kind == "heap" or .bytes == 0)'
}

@test "the newest 2,048 segments are kept" {
    recorded 1048576 "$SUBJECT" many-segments
    PRINTED=printed expect_ledger '(.segments | map(.file) | sort) == ($printed[-2048:] | sort)'
    expect_ledger "$(site many) | map(.count) == [2048]"
}

@test "reserved memory counts once, from the mprotect that opens it to the one that closes it" {
    for interval in 0 4096; do
        recorded $interval "$SUBJECT" reservations
        for wanted in opened=12 widened=14 reopened=2 beside-file=4 fixed=8; do
            expect_ledger "$(site "${wanted%=*}") | map(.bytes) | add == (${wanted#*=} | mib)"
        done
        expect_ledger '.stacks | map(select(.kind == "mapping").bytes) | add == (40 | mib)'
    done
}

@test "reserved memory that is opened in small steps is sampled without bias" {
    recorded 65536 "$SUBJECT" small-steps
    expect_ledger '.bytes | near(400 | mib; 0.06)'
}
