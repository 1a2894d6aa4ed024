#!/usr/bin/env bats
# shellcheck disable=SC2016,SC1003 # the scripts expand their own words, and continue their own lines
# The line of a job's script that started the command which failed.
load ../common

setup() {
    enter_scratch
    # Fails once the watcher knows of it, which a snapshot shows.
    cat >refused <<'SCRIPT'
#!/bin/sh
malt-dump snapshot --spool=spool "$(cat watcher)" >/dev/null 2>&1
ulimit -v 200000
exec dd if=/dev/zero of=/dev/null bs=1G count=1
SCRIPT
    chmod +x refused
}

# run_script LINE...: they are its lines from the third on.
run_script() {
    rm -rf out watcher
    printf '%s\n' '#!/bin/bash' 'until [[ -s watcher ]]; do sleep 0.05; done' "$@" >job.sh
    start_watched bash job.sh
    # shellcheck disable=SC2154 # start_watched sets it
    echo "$started" >watcher
    release || true
    report
    expect '.outcome == "allocation-failure"'
}

@test "the line on which the command begins" {
    run_script 'set -eo pipefail' '# one |' 'true |' '    ./refused \' '    >result' 'echo never'
    expect '.script | .line == 5 and (.path | endswith("/job.sh")) and (.went_on or .is_end_of_block | not)'
    expect_text "$(<log)" 'script: line 5 of job.sh started it'$'\n'
    run_script 'true' "./refused <<'END'" 'text' 'END'
    expect '.script | .line == 4 and (.went_on | not)'
}

@test "a script that goes on is said to" {
    run_script '(./refused; true)' 'echo finished'
    expect '.script | .line == 3 and .went_on'
    expect_text "$(<log)" 'The script went on, and ended as if all was well'
}

@test "a loop is named by its end, and a command in the background not at all" {
    run_script 'for sample in a; do' '    ./refused' 'done'
    expect_text "$(<log)" 'the block that ends on line 5 of job.sh'
    run_script './refused &' 'true' 'wait'
    expect '.script == null'
}
