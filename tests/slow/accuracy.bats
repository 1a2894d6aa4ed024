#!/usr/bin/env bats
# Every scenario of causes.c, with sizes, rates, limits and rank counts drawn from each seed.
export BATS_TEST_TIMEOUT=7000
load ../cluster/cluster
load ../cluster/causes

setup_file() { set_site && cluster_start 3>&-; }
setup() { enter_job_folder; }
teardown() { leave_job_folder; }

@test "the first cause and the first site are right in 95% of runs, and no first cause is wrong" {
    local runs=0 right=0 wrong=0 scenario seed limit tasks
    for scenario in $(printf '%s\n' "${!KIND_OF[@]}" | sort); do
        for seed in $(seq "${SEEDS:-5}"); do
            RANDOM=$seed$((runs + 1))
            limit=$((100 + RANDOM % 200)) tasks=1
            [[ $scenario != imbalance && $scenario != replicated ]] || tasks=$((3 + RANDOM % 6))
            rm -rf malt-dump-* report.json "$(node_root n1)/dev/shm/scratch.dat"
            srun --nodes=1 --ntasks=$tasks --mem=${limit}M --malt-dump=oom "$PROGRAMS/causes" "$scenario" $limit $((RANDOM + 1)) >log 2>&1 || true
            runs=$((runs + 1))
            if report && has_right_cause "$scenario" && has_right_site "$scenario"; then
                right=$((right + 1))
                continue
            fi
            has_right_cause "$scenario" || [[ $(jq -r '.causes[0].kind' report.json) == unexplained ]] || wrong=$((wrong + 1))
            { echo "$scenario, seed $seed:" && cat log; } | sed 's/^/# /' >&3
            cp -r malt-dump-* "$BUILD_DIR/missed-$scenario-$seed" || true
        done
    done
    echo "# $right of $runs right, $wrong with a wrong first cause" >&3
    ((right * 100 >= runs * 95 && wrong == 0))
}
