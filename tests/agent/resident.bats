#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016 # bats sets output; inner shells expand their own arguments
# A script must not look larger to the kernel for being watched, and must lose nothing by that.
load ../common

setup() { enter_scratch; }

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

@test "nor is one that lies beside a library" {
    run -0 watched --mem-limit=60M --at=oom "$PROGRAMS/awkward_loader" neighbours
    expect_equal "$output" "0 faults"
}
