/* What the watcher and the finisher share. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/watch/watch_private.h"

static void raise_own_limit(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct watch *watch_open(const char *spool_path, int spool, int state_fd, struct error *err)
{
    raise_own_limit(RLIMIT_NOFILE);
    raise_own_limit(RLIMIT_FSIZE);
    mallopt(M_MMAP_THRESHOLD, 64 * KIB); /* a ledger's copy goes back to the kernel at once */

    struct state *state = state_map(state_fd, err);
    if (!state)
        return NULL;

    struct watch *watch = memory_zeroed(1, sizeof *watch);
    const struct limits *limits = &state->plan.limits;
    watch->state = state;
    watch->spool_path = spool_path;
    watch->spool = spool;
    watch->state_fd = state_fd;
    watch->tasks_fd =
        spool_open_file(spool, spool_step_file(state->plan.job.step, SPOOL_TASKS).text, O_RDONLY);
    watch->now_us = clock_now_us();
    for (uint32_t i = 0; i < limits->count; i++)
        cgroup_gauge_open(&watch->cgroups[i], &limits->tree, limits->levels[i].cgroup);
    if (!state->is_started)
        state->kills = state->plan.kills_before;
    state->is_started = true;
    census_resume(watch);
    return watch;
}

void watch_survey(struct watch *watch)
{
    struct gauge_reading readings[MAX_LIMITS];
    /* Long after the end, the cgroup and the count of kills may be other jobs'. */
    bool is_late = watch->state->ending == ENDED_UNSEEN;

    watch->ledgers_removed = 0;
    census_take(watch);
    gauges_read(watch, readings);
    /* What was read after a kill shows the calm that followed it, and must not replace the last
     * look. */
    bool is_calm = is_late || !kills_are_pending(watch);
    if (is_calm && !is_late) {
        gauges_note(watch, readings);
        gauges_note_slow_figures(watch);
        triggers_check_limits(watch);
    }
    triggers_check_processes(watch);
    if (!is_calm) {
        kills_judge(watch);
        if (!watch->unexplained_kill_us)
            gauges_note(watch, readings);
    }
    if (!watch->unexplained_kill_us) {
        failures_judge_ended(watch);
        watch->state->judged_us = watch->now_us;
    }
}

bool watch_request(int spool, const char *step, char request)
{
    int fd = spool_open_file(spool, spool_step_file(step, SPOOL_WAKE).text, O_WRONLY);
    bool is_sent = fd >= 0 && write(fd, &request, 1) == 1;

    file_close(fd);
    return is_sent;
}
