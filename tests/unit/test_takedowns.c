#include <stdlib.h>

#include "lib/base/number.h"
#include "lib/watch/watch_private.h"
#include "tests/unit/unit.h"

/* One process fills its limit, and gets SIGKILL this long after the step got SIGTERM. */
static bool is_killed_for_memory(uint64_t seconds_after_sigterm)
{
    static struct watch watch;
    struct state *state = calloc(1, sizeof *state + sizeof(struct watched));

    assert_non_null(state);
    state->plan.job.scheduler = SCHEDULER_HTCONDOR;
    state->plan.limits.count = 1;
    state->plan.limits.levels[0] = (struct limit){.bytes = 100 * MIB, .source = LIMIT_SCHEDULER};
    state->ending = ENDED_BY_SIGKILL;
    state->cancelled_us = 100 * SECOND;
    state->process_count = 1;
    state->processes[0] =
        (struct watched){.role = ROLE_JOB,
                         .gone_us = state->cancelled_us + seconds_after_sigterm * SECOND,
                         .status.memory = {.resident = 100 * MIB, .anonymous = 100 * MIB}};
    watch = (struct watch){.state = state, .now_us = state->processes[0].gone_us};
    takedowns_judge(&watch);

    bool is_killed = state->trigger_counts[TRIGGER_KILLED] > 0;
    free(state);
    return is_killed;
}

TEST(sigterm_explains_a_kill_within_its_grace_and_none_hours_later)
{
    assert_false(is_killed_for_memory(30));
    assert_false(is_killed_for_memory(600));
    assert_true(is_killed_for_memory(7200));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sigterm_explains_a_kill_within_its_grace_and_none_hours_later)};

    return cmocka_run_group_tests_name("takedowns", tests, NULL, NULL);
}
