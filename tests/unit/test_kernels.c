/* The same job under each kernel of tests/data/kernels, whose README says what it held. */
#include <fcntl.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/system/proc.h"
#include "tests/unit/replay.h"
#include "tests/unit/unit.h"

static const struct kernel {
    const char *folder;
    int version;
    bool has_peak, has_waits, has_refaults;
} kernels[] = {{"kernels/4.18-v1", 1, .has_peak = true},
               {"kernels/4.18-v2", 2, .has_refaults = true},
               {"kernels/5.14-v2", 2, .has_refaults = true},
               {"kernels/6.1-v2", 2, true, true, true}};

static struct limits place_under(const struct kernel *kernel)
{
    replay_place(kernel->version, V2_STEP "/task_0");
    replay_captured(V2_STEP, kernel->folder);
    replay_captured(V2_STEP "/task_0", kernel->folder);
    return replay_limits((struct stated_limit){0});
}

static void read_the_job(void **state)
{
    const struct kernel *kernel = *state;
    struct limits limits = place_under(kernel);
    struct usage usage = replay_usage(V2_STEP);
    struct cgroup_pressure pressure = cgroup_read_pressure(&limits.tree, V2_STEP);

    assert_string_equal(limits.step_cgroup, V2_STEP);
    assert_in_range(usage.used, 80 * MIB, 86 * MIB);
    assert_in_range(usage.anonymous, 64 * MIB, 70 * MIB);
    assert_near(usage.shared, 16 * MIB, MIB);
    assert_near(usage.cache, 32 * MIB, 2 * MIB);
    assert_int_equal(cgroup_read_peak(&limits.tree, V2_STEP) >= 112 * MIB, kernel->has_peak);
    assert_int_equal(pressure.has_waits, kernel->has_waits);
    assert_int_equal(pressure.has_refaults, kernel->has_refaults);

    /* Only since Linux 5.2, and under v2, does the step count its tasks' kills too. */
    const char *counter = kernel->version == 2 ? "memory.events" : "memory.oom_control";
    assert_true(cgroup_counts_kills(&limits.tree, V2_STEP));
    assert_int_equal(cgroup_read_kills(&limits.tree, V2_STEP), 0);
    replay_file(V2_STEP "/task_0", counter, "oom_kill 1\n");
    if (!strstr(kernel->folder, "4.18"))
        replay_file(V2_STEP, counter, "oom_kill 1\n");
    assert_int_equal(cgroup_read_kills(&limits.tree, V2_STEP), 1);
}

TEST(the_status_of_a_process_has_all_that_is_read_of_it)
{
    struct proc_status status;
    char path[PATH_MAX];

    text_format(path, sizeof path, "%s/tests/data/kernels/status-4.18", getenv("SOURCE_DIR"));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(proc_reread_status(fd, &status));
    file_close(fd);
    assert_string_equal(status.name, "python3");
    assert_in_range(status.memory.anonymous, 64 * MIB, 70 * MIB);
    assert_true(status.memory.peak_resident >= status.memory.anonymous);
    assert_true(status.memory.page_tables > 0 && status.inner_pid > 0 && !status.ended);
}

#define UNDER(i)                                                                       \
    {                                                                                  \
        kernels[i].folder, read_the_job, replay_begin, replay_end, (void *)&kernels[i] \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER(0), UNDER(1), UNDER(2), UNDER(3),
        cmocka_unit_test(the_status_of_a_process_has_all_that_is_read_of_it)};

    return cmocka_run_group_tests_name("kernels", tests, NULL, NULL);
}
