#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set output and started
# A brief command puts off its ledger. Once it makes one, nothing may show that it did.
load ../common
load ledger

setup() {
    enter_scratch
    enter_spool_in_memory
}

teardown() {
    release
    leave_spool_in_memory
}

SUBJECT=$PROGRAMS/brief
SIZE=61440

# [INTERVAL=BYTES] [DEFERRABLE=BYTES] with_agent COMMAND...
with_agent() {
    LD_PRELOAD=$AGENT MALT_DUMP_SPOOL=$PWD/spool MALT_DUMP_AGENT=${INTERVAL-4096}:0:0:0:0:${DEFERRABLE-1000000}:0 "$@" || [[ $? == "${STATUS-3}" ]]
}

# says SCENARIO STATES: it says these, and leaves any ledger in ./report.json.
says() {
    rm -f spool/ledger-* report.json
    with_agent "$SUBJECT" "$1" >printed || return
    ! exists 'spool/ledger-*' || "$BUILD_DIR/tests/agent/show-ledger" spool/ledger-* >report.json || return
    expect_equal "$(xargs <printed)" "$2"
}

# A run that a busy machine holds up is not brief, so one that is to defer may take several tries.
eventually_says() {
    for _ in {1..20}; do
        ! says "$@" 2>why || return 0
    done
    fail "$1: $(<why)"
}

learn() { eventually_says ends "deferred deferred"; }

# What the seats say that they hold.
deferred_bytes() { od -An -v -tu4 -N256 spool/commands | jq -s add; }

seats_taken() { grep -c "OFDLCK .*:$(stat -c %i spool/commands) " /proc/locks || true; }

# site NAME: a filter for the bytes and the calls of what was allocated there.
site() {
    echo "([.stacks[] | select(.kind == \"heap\" or .kind == \"mapping\") | $(at "$SUBJECT" brief.c "$1")] | [(map(.bytes) | add), (map(.calls) | add)])"
}

@test "a program defers only when the job has seen it end soon and small, several times" {
    for _ in {1..10}; do says grows "recorded recorded"; done
    for _ in {1..8}; do says ends "recorded recorded"; done
    learn
    [[ ! -e report.json ]]
    cp "$SUBJECT" another
    SUBJECT=./another says ends "recorded recorded"
}

@test "whatever makes it need a ledger, its earlier blocks are there with their sizes, calls and whole stacks" {
    earlier() { jq -c "[.stacks[] | ($(for name in kept freed mapped first resized; do at "$SUBJECT" brief.c $name; done | paste -sd,)) | [.kind, .frames]] | sort" report.json; }
    DEFERRABLE=0 says grows "recorded recorded"
    stacks=$(earlier)
    jq -e 'length >= 5 and all(.[1] | length > 6 or length == 1)' <<<"$stacks"
    sites=$(for name in kept freed mapped first resized; do site $name; done | paste -sd,)
    learn
    for scenario in grows creeps lasts loops starts-thread is-refused unmaps remaps maps-over locks locks-all \
        has-large-frame has-guard-page runs-coroutine frees-later; do
        echo "$scenario"
        eventually_says "$scenario" "deferred recorded"
        kept=$SIZE mapped=$SIZE
        [[ $scenario != frees-later ]] || kept=0
        [[ $scenario != unmaps && $scenario != maps-over ]] || mapped=$((SIZE - 5 * 4096))
        expect_equal "$(deferred_bytes)" 0
        if [[ $scenario == loops ]]; then # its freed blocks were thinned
            expect_ledger "[$sites] | map(.[0] // 0) == [$kept, 0, $mapped, 0, $SIZE + 4096]"
            continue
        fi
        expect_ledger "[$sites] == [[$kept, 1], [0, 3], [$mapped, 1], [0, 1], [$SIZE + 4096, 1]]"
        expect_equal "$(earlier | jq -c 'map(select(.[1] | length > 1))')" "$(jq -c 'map(select(.[1] | length > 1))' <<<"$stacks")"
    done
}

# One run's counts have a standard deviation of up to 30%.
@test "the counts of its freed blocks have no bias" {
    DEFERRABLE=0 says churns "recorded recorded recorded"
    counts="[$(site early)[1] // 0, $(site late)[1] // 0] | [.[0] / 1000, .[1] / 500]"
    learn
    for _ in {1..50}; do
        eventually_says churns "deferred deferred recorded"
        jq -c "$counts" report.json
    done >ratios
    jq -se 'transpose | all(add / length - 1 | fabs < 0.2)' ratios
}

@test "its peak is exact, however many blocks it has freed since" {
    learn
    eventually_says peaks-early "deferred deferred recorded"
    expect_ledger ".peak == 3 * $SIZE + 5 * 4096"
}

@test "a command that fails leaves its ledger if it has locked memory, or is a rank" {
    learn
    STATUS=1 eventually_says fails deferred
    [[ ! -e report.json ]]
    STATUS=1 eventually_says fails-locked deferred
    expect_ledger "$(site kept) == [$SIZE, 1]"
    STATUS=134 eventually_says aborts-locked deferred
    expect_ledger "$(site kept) == [$SIZE, 1]"
    PMI_RANK=1 STATUS=1 eventually_says fails deferred
    expect_ledger "$(site kept) == [$SIZE, 1]"
}

@test "a sample under a library that could be unloaded is not deferred, and the library is named rightly" {
    echo 'void call(void (*back)(void)) { back(); }' >take.c
    cc -shared -fPIC -Wl,--build-id take.c -o copy.so
    learn
    cp copy.so take.so
    eventually_says unloads-library "deferred deferred"
    once_more() { rm take.so && cp copy.so take.so && says calls-library "deferred recorded"; }
    wait_until once_more
    expect_ledger "any(.stacks[]; .frames[1].module == \"$(realpath take.so)\")"
}

@test "all of a job's commands together defer no more than their bound" {
    learn
    rm -f spool/ledger-*
    for count in {1..10}; do
        HOLD=1 with_agent "$SUBJECT" holds >/dev/null 3>&- &
        wait_until has_lines "$count" ready
    done
    held=$(((10 - $(compgen -G 'spool/ledger-*' | wc -l)) * (3 * SIZE + 4096)))
    echo "$held bytes have no ledger, and the seats hold $(deferred_bytes)"
    ((held > 0 && held <= $(deferred_bytes) && $(deferred_bytes) <= 1000000))
    (($(seats_taken) * (3 * SIZE + 4096) == held))
    # shellcheck disable=SC2046 # one pid a line
    kill -9 $(<ready)
    for pid in $(<ready); do wait_until is_gone "$pid"; done
    # The next one finds their seats free.
    learn
    expect_equal "$(deferred_bytes)" 0
}

@test "a command leaves its seat however it ends, or when it makes a ledger, and its children have none of it" {
    learn
    for _ in {1..70}; do STATUS=137 eventually_says is-killed deferred; done
    eventually_says execs "deferred deferred"
    STATUS=137 eventually_says has-children deferred 3>&-
    expect_equal "$(deferred_bytes) $(seats_taken)" "$((3 * SIZE + 4096)) 0"
    HOLD=1 with_agent "$SUBJECT" grows-and-holds >/dev/null 3>&- &
    started=$!
    wait_until has_lines 1 ready
    expect_equal "$(deferred_bytes) $(seats_taken)" "0 0"
}

@test "nothing is deferred under a limit on address space, or in an interpreter" {
    learn
    (ulimit -v 1000000 && says ends "recorded recorded")
    for _ in {1..12}; do
        DEFERRABLE=1000000000 INTERVAL=200000 with_agent /usr/bin/python3 -Sc 'block = bytearray(3500000); print("/ledger-" in open("/proc/self/maps").read())'
    done >states
    expect_equal "$(sort -u states)" True
}

@test "the bound is a hundredth of the lowest threshold, and none where each process is asked about" {
    # shellcheck disable=SC2016 # for the command's shell
    bound() { watched --mem-limit=1000M "$@" sh -c 'echo "$MALT_DUMP_AGENT"' 2>/dev/null | cut -d: -f6; }
    expect_equal "$(bound --at=oom) $(bound --at=90%,500M)" "$((10 * MIB)) $((5 * MIB))"
    for option in --on-exit --sample=64K --sample=all --on-app-using-rss=500M --on-signal=USR1 --after-seconds=100; do
        expect_equal "$option $(bound "$option")" "$option 0"
    done
}

@test "nothing is deferred once the job is half full" {
    cat >script <<SCRIPT
until [ "\$("$SUBJECT" ends | xargs)" = "deferred deferred" ]; do :; done
"$PROGRAMS/leak" 50 0 &
until [ -e "\$MALT_DUMP_SPOOL/half-full" ]; do sleep 0.1; done
for _ in 1 2 3 4 5; do "$SUBJECT" ends; done >states
touch go
wait
SCRIPT
    HOLD=1 watched --mem-limit=80M --at=oom sh script
    expect_equal "$(sort -u states)" recorded
}

@test "a snapshot says why a command that defers has no profile" {
    # One that has made a ledger is ended, for the next to try.
    latest_defers() {
        pid=$(tail -1 ready) && grep -q /commands "/proc/$pid/maps" || return
        ! grep -q /ledger- "/proc/$pid/maps" || ! kill "$pid"
    }
    cat >script <<SCRIPT
until [ -e go ]; do
    for _ in \$(seq 10); do env -u HOLD "$PROGRAMS/leak" 10 0 1; done
    "$PROGRAMS/leak" 20 0 1
done
SCRIPT
    start_watched --mem-limit=8G --at=oom sh script
    wait_until latest_defers
    malt-dump snapshot --spool="$PWD/spool" "$started"
    release
    run -0 malt-dump report out
    expect_text "$output" "pid $pid has no profile yet"
    [[ $output != *"static program"* && $output != *"cannot enter"* ]]
}

@test "a command whose ledger was deleted is not said to defer" {
    start_watched --mem-limit=30M --at=oom sh -c "$PROGRAMS/brief loses-ledger; true"
    wait_until has_lines 1 ready
    malt-dump snapshot --spool="$PWD/spool" "$started"
    cp out/node-* report.json
    expect "[.dumps[0].processes[] | select(.pid == $(<ready)) | .has_scan and (.defers | not)] == [true]"
}
