#!/usr/bin/env bats
# PYTHONS lists the interpreters to try. Each needs numpy, but for the tests of callers.py.
load ../common
load ledger

setup() { enter_scratch; }

hoard() {
    rm -rf out
    watched --mem-limit=1G --sample=32K --on-exit "$python" "$TESTS_DIR/programs/hoard.py" "$1" 40 2>log
    report
    "$TESTS_DIR/check-profile.py" out/malt-*
}

@test "numpy arrays are named after the user's line" {
    for python in ${PYTHONS:-/usr/bin/python3}; do
        hoard arrays
        expect_site 0 '^arrays$' hoard.py arrays
        expect '.sites[0].peak_bytes | near(40 | mib; 0.05)'
        expect ".sites[0].stack | (.[0].module | test(\"multiarray\")) and any(.function == \"ones\") and .[-1].line == $(site_line hoard.py module)"
        hoard joined
        expect_site 0 '^joined$' hoard.py joined
    done
}

@test "the interpreter's own arenas are too, past the frames of its library" {
    for python in ${PYTHONS:-/usr/bin/python3}; do
        hoard objects
        expect_site 0 '^größe$' hoard.py objects
        expect '.sites[0].stack | any(.function == "raw_decode")'
    done
}

@test "a generator in a thread" {
    for python in ${PYTHONS:-/usr/bin/python3}; do
        hoard threads
        expect_site 0 '^blocks$' hoard.py threads
    done
}

# expect_callers SCENARIO SITE...: the frames in callers.py of every large stack, and thread markers.
expect_callers() {
    local lines=() name
    for name in "${@:2}"; do
        if [[ $name == - ]]; then lines+=(0); else lines+=("$(site_line callers.py "$name")"); fi
    done
    for python in ${PYTHONS:-/usr/bin/python3}; do
        recorded 65536 "$python" "$TESTS_DIR/programs/callers.py" "$1"
        expect_ledger ".stacks | map(select(.kind == \"heap\" and .bytes > (10 | mib)).frames
            | map(select(.file and (.file | endswith(\"/threading.py\") | not))))
            | length > 0 and all(map(.line) == [$(IFS=, && echo "${lines[*]}")]
                and all(.line > 0 or . == {function: \"<thread>\", file: \"\", line: 0}))"
    done
}

@test "a constructor is called by its caller, with no frame between" {
    expect_callers build constructor build module
}

@test "a thread's frames lead on to those that started it, and that one's" {
    expect_callers threads inner - outer - threads module
}

@test "an interpreter whose memory is not as expected keeps its native frames" {
    # It exports the right names, and a thread state full of wild pointers.
    cat >impostor.c <<'SOURCE'
#include <stdlib.h>
#include <string.h>
char PyCode_Type[8];
static long state[64];
const char *Py_GetVersion(void) { return getenv("VERSION"); }
void *PyGILState_GetThisThreadState(void) { return state; }
static void evaluate(int depth) { if (depth) evaluate(depth - 1); else memset(malloc(1 << 24), 1, 1 << 24); }
int main(void)
{
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 64; i++)
            state[i] = round == 0 ? (long)state : round == 1 ? -8 : 0x7000 + i;
        evaluate(6);
    }
}
SOURCE
    cc -g -rdynamic impostor.c -o impostor
    for version in 3.9.1 3.11.2 3.14.0 3.99.0; do
        rm -rf out
        VERSION=$version watched --mem-limit=1G --on-exit ./impostor 2>log
        report
        expect '.sites[0] | .function == "evaluate" and .live_bytes == (48 | mib) and (.stack | any(.function == "main"))'
    done
}
