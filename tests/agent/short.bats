#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016 # bats sets output; inner shells expand their own arguments
# Short commands and shells: few make a ledger, and none is made to look larger to the kernel.
load ../common

setup() { enter_scratch; }

# children COUNT BYTES ARRAY: their opening is 65,536 bytes. Leaves a list of what each
# ledger has in ./report.json.
children() {
    rm -f spool/*
    COUNT=$1 BYTES=$2 ARRAY=$3 LD_PRELOAD=$AGENT MALT_DUMP_SPOOL=spool MALT_DUMP_AGENT=4096:8:0:0:0:0 "$PROGRAMS/known" short-lives
    printf '%s\n' spool/ledger-* | xargs -n 1 "$BUILD_DIR/tests/agent/show-ledger" | jq -s '[.[] | [.stacks[].bytes]]' >report.json
}

# Each tolerance is over four standard deviations.
@test "a process that allocates a quarter of its opening has a ledger one time in four, with no bias" {
    children 400 16384 0
    expect '(length | near(100; 0.4)) and (flatten | add | near(400 * 16384; 0.4))'
}

@test "nor is there one past the opening, and an array is exact" {
    children 100 98304 0
    expect 'flatten | add | near(100 * 98304; 0.1)'
    children 20 1024 100000
    expect 'length == 20 and all(max == 100000)'
}

@test "the agent maps no more pages into a script than into its command" {
    local script='for ((i = 0; i < 3000; i++)); do kept[i]=$i; done
        awk "/^Rss:/ { print \$2 }" /proc/$$/smaps_rollup /proc/self/smaps_rollup >>$0; :'
    for _ in $(seq 9); do
        bash -c "$script" without
        watched --mem-limit=60M --at=oom bash -c "$script" with
    done
    lead() { paste - - <"$1" | awk '{ print $1 - $2 }' | sort -n | sed -n 5p; }
    (($(lead with) < $(lead without)))
}

@test "a page that the program has written to is not released" {
    run -0 watched --mem-limit=60M --at=oom "$PROGRAMS/known" patched
    expect_equal "$output" Before
}
