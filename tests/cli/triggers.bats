#!/usr/bin/env bats
# shellcheck disable=SC2154 # common.bash sets started
load ../common

setup() { enter_scratch; }
teardown() { release || true; }

expect_triggers() {
    report
    expect "[.dumps[].trigger] | sort == $1"
}

# fires TRIGGER VALUE_THAT_DOES VALUE_THAT_DOES_NOT COMMAND...
fires() {
    rm -rf out
    run -0 watched --mem-limit=100M --at=oom "--$1=$3" "${@:4}"
    [[ ! -e out ]] || fail "$1=$3 fired: $output"
    run -0 watched --mem-limit=100M --at=oom "--$1=$2" "${@:4}"
    expect_triggers "[\"$1\"]"
    expect_equal "$(grep -c 'profiles are in out' <<<"$output")" 1
    "$TESTS_DIR/check-profile.py" out/malt-*
}

has_dumps() { report && expect ".dumps | length == $1 and all(.profiles != [])"; }

@test "on-app-using-rss, as a share of the limit, even for a program that is over at once" {
    fires on-app-using-rss 25% 40% "$PROGRAMS/leak" 20 0
    expect_text "$output" 'saw pid [0-9]+, [^ ]*leak 20 0, reach 25.0 MiB of resident memory'
}

@test "on-app-using-virt and on-app-using-req see memory that is never touched, and rss does not" {
    fires on-app-using-virt 400% 900% "$PROGRAMS/causes" calm-untouched 100
    fires on-app-using-req 490M 510M "$PROGRAMS/causes" calm-untouched 100
    rm -r out
    watched --mem-limit=100M --on-app-using-rss=20% "$PROGRAMS/causes" calm-untouched 100
    [[ ! -e out ]]
}

@test "a level that is crossed and left again between two looks still fires" {
    fires on-app-using-req 29M 31M --watch-dog=false "$PROGRAMS/known" peak
    expect_equal "$(at_site out/malt-* known.c last .globalPeak)" $((20 * MIB))
    fires on-sys-full-at 30% 60% --watch-dog=false /usr/bin/python3 -c 'len(b"x" * (40 << 20))'
}

@test "on-alloc-count, with small values too" {
    fires on-alloc-count 1K 2K "$PROGRAMS/stress" blocks 1030
    fires on-alloc-count 1M 2M "$PROGRAMS/stress" blocks 1100000
    fires on-alloc-count 7K 9K "$PROGRAMS/known" threads
}

@test "on-thread-stack-using, in any thread, as a share of that thread's stack" {
    fires on-thread-stack-using 70% 85% "$PROGRAMS/refusals" deep-thread
    expect_text "$output" 'reach a stack of 3.0 MiB in thread'
    fires on-thread-stack-using 2M 4M "$PROGRAMS/refusals" deep-main
}

@test "on-thread-stack-using sees a thread that is still running" {
    start_watched --mem-limit=1G --on-thread-stack-using=900K "$PROGRAMS/causes" thread-stacks 8
    wait_until grep -q 'reach a stack of 1.0 MiB in thread' log
}

@test "a per-process trigger fires once for each process" {
    watched --mem-limit=1G --on-app-using-rss=15M sh -c "$PROGRAMS/leak 20 0; $PROGRAMS/leak 1 0 1; $PROGRAMS/leak 30 0" >log 2>&1
    expect_equal "$(jq -r .run.command out/malt-* | cut -d' ' -f2 | sort | xargs)" "20 30"
}

@test "triggers combine, and after-seconds fires once" {
    start_watched --mem-limit=100M --after-seconds=0.2 --on-app-using-req=20M --on-sys-full-at=25% --on-exit "$PROGRAMS/leak" 20 0
    wait_until has_lines 3 log
    release
    expect_triggers '["after-seconds", "on-app-using-req", "on-exit", "on-sys-full-at"]'
}

@test "SIGUSR1 dumps every time, and a program with no handler goes on" {
    for sample in auto all; do
        rm -rf out ready go
        start_watched --mem-limit=1G --sample=$sample --on-signal=usr1,INT "$PROGRAMS/signalled"
        wait_until test -s ready
        for count in 1 2 3; do
            kill -USR1 "$started"
            wait_until has_dumps $count
        done
        release
        expect_text "$(<log)" 'got SIGUSR1 .*0 arrivals'
        expect_site 0 main signalled.c kept
    done
}

@test "the program's own handler runs, though it was installed later" {
    start_watched --on-signal=SIGUSR1,SIGINT "$PROGRAMS/signalled" handles
    wait_until test -s ready
    kill -USR1 "$(<ready)"
    wait_until has_dumps 1
    kill -INT "$(<ready)"
    wait_until has_dumps 2
    release
    expect_text "$(<log)" 'got SIGINT .*2 arrivals'
}

@test "another signal dumps, and then does what it would have done" {
    start_watched --mem-limit=1G --on-signal=TERM "$PROGRAMS/signalled"
    wait_until test -s ready
    kill -TERM "$started"
    wait "$started" || status=$?
    started=
    expect_equal "$status" 143
    expect_triggers '["on-signal"]'
    expect_site 0 main signalled.c kept
}

@test "a storm of signals never hangs the program" {
    start_watched --sample=all --profiles=0 --on-signal=USR1 "$PROGRAMS/signalled"
    wait_until test -s ready
    bash -c "for _ in {1..20000}; do kill -USR1 $(<ready); done"
    release
    expect_no_leftovers
}

@test "status and snapshot look into a local run, by its pid" {
    start_watched --mem-limit=200M "$PROGRAMS/leak" 60 20
    wait_until test -s ready
    run -0 malt-dump status --spool="$PWD/spool" "$started"
    expect_text "$output" "7[01].[0-9] MiB of 200 MiB \(3[56]%\).*remember leak.c:$(site_line leak.c leak)"
    [[ ! -e out ]]
    malt-dump status --json --spool="$PWD/spool" "$started" >report.json
    expect '.sites[0].resident_bytes | near(60 | mib; 0.1)'

    run -0 malt-dump snapshot --spool="$PWD/spool" "$started"
    expect_text "$output" "profiles are in $PWD/out"
    expect_triggers '["snapshot"]'
    release
    run -1 malt-dump status --spool="$PWD/spool" "$started"
    expect_text "$output" 'not running'
}

@test "status shows what is growing, and the time to the limit" {
    start_watched --mem-limit=2G "$PROGRAMS/leak" 1000 100
    is_seen_growing() { malt-dump status --spool="$PWD/spool" "$started" | tr '\n' ' ' | grep -E 'at the limit in about .*Fastest-growing site .* remember'; }
    wait_until is_seen_growing
    kill "$started"
}

@test "status and a threshold's dump give findings while the job runs" {
    start_watched --mem-limit=100M --at=60% "$PROGRAMS/leak" 60 20
    wait_until exists 'out/malt-*'
    wait_until test -s ready
    report --dump=1 out
    expect '.outcome == "ok" and (.causes[0] | .kind == "growth" and .certain == false)'
    run -0 malt-dump status --spool="$PWD/spool" "$started"
    expect_text "$output" "finding: .*remember leak.c:$(site_line leak.c leak)"
}
