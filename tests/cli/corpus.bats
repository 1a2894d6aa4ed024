#!/usr/bin/env bats
load ../common

@test "the corpus's records get their right causes, sites and ranges" {
    run "$TESTS_DIR/corpus/score.py"
    printf '# %s\n' "${lines[@]}" >&3
    ((status == 0))
}
