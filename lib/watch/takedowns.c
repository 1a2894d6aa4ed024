#include "lib/base/number.h"
#include "lib/watch/watch_private.h"

/* Schedulers follow SIGTERM with SIGKILL sooner than this. An older one was only a warning. */
enum { LONGEST_GRACE_SECONDS = 30 * 60 };

static bool was_cancelled(const struct state *state, uint64_t end_us)
{
    return state->cancelled_us && end_us < state->cancelled_us + LONGEST_GRACE_SECONDS * SECOND;
}

static bool was_cut_down(const struct watched *process, uint64_t since_us)
{
    return process->role == ROLE_JOB && !process->is_alive && process->gone_us >= since_us &&
           !watched_has_exit_record(process) && process->fate < FATE_MAYBE_VICTIM;
}

/* Schedulers that poll add up resident sizes, shared pages and all. */
static uint64_t sum_of_resident(const struct state *state, uint64_t since_us)
{
    uint64_t sum = 0;

    EACH_WATCHED (process, state) {
        uint64_t seen = process->status.memory.resident;

        /* It may have grown a little since the last look, and only its ledger knows. */
        if (was_cut_down(process, since_us))
            sum += clamp(process->totals.live_bytes, seen, seen + seen / 8);
    }
    return sum;
}

/* scancel sends SIGKILL too, and is no memory failure however full the job is. */
static bool was_for_memory(const struct watch *watch, uint64_t held, uint64_t limit)
{
    const struct state *state = watch->state;
    bool is_over = held >= limit - limit / 50;

    if (held < limit - limit / 10)
        return false;
    if (state->plan.job.scheduler != SCHEDULER_SLURM)
        return is_over || state->outlived_tasks;
    /* Only proctrack/cgroup would have taken the watcher along with a step that was cancelled. */
    return (is_over && slurm_config_mentions("OverMemoryKill")) ||
           (state->outlived_tasks && slurm_config_mentions("proctrack/cgroup"));
}

/* HTCondor has the kernel kill its whole cgroup, and removes it with the count of kills. */
static bool was_last_seen_full(const struct state *state, uint32_t level)
{
    const struct limit *limit = &state->plan.limits.levels[level];

    return state->ending == ENDED_UNSEEN && limit->source == LIMIT_CGROUP &&
           state->gauges[level].fill >= limit->bytes - limit->bytes / 5;
}

static bool is_sizeable(const struct state *state, const struct watched *process)
{
    return watched_own_bytes(process) > state_limit(state) / 100;
}

/* The gauge has been read since they went, so their own last figures stand in for it. */
static void add_up_the_dead(const struct state *state, struct event *event)
{
    event->usage = (struct usage){0};
    EACH_WATCHED (process, state) {
        if (!was_cut_down(process, event->since_us))
            continue;
        event->usage.anonymous += watched_own_bytes(process);
        event->usage.shared = max(event->usage.shared, process->status.memory.shared);
        event->usage_us = process->seen_us;
    }
    event->fill = event->usage.used = event->usage.anonymous + event->usage.shared;
}

void takedowns_judge(struct watch *watch)
{
    struct state *state = watch->state;
    uint32_t level = state_lowest_level(state);
    uint64_t last_gone_us = 0;

    if (state->ending < ENDED_BY_SIGKILL || state->job_kills ||
        state->trigger_counts[TRIGGER_KILLED] ||
        state->plan.limits.levels[level].source == LIMIT_NODE)
        return;
    EACH_WATCHED (process, state) {
        if (was_cut_down(process, 0) && is_sizeable(state, process))
            last_gone_us = max(last_gone_us, process->gone_us);
    }
    if (was_cancelled(state, state->ending == ENDED_UNSEEN ? state->looked_us : last_gone_us))
        return;

    uint64_t since_us = excess(last_gone_us, SECOND);
    bool was_full = was_last_seen_full(state, level);
    struct event *event =
        was_full || (last_gone_us &&
                     was_for_memory(watch, sum_of_resident(state, since_us), state_limit(state)))
            ? events_add(watch, TRIGGER_KILLED, level)
            : NULL;
    if (!event)
        return;

    event->time_us = last_gone_us;
    event->since_us = since_us;
    if (state->ending == ENDED_UNSEEN) {
        event->time_us = state->looked_us;
        text_copy(event->detail, sizeof event->detail, DETAIL_UNSEEN);
    }
    if (!was_full)
        add_up_the_dead(state, event);
    EACH_WATCHED (process, state) {
        if (was_cut_down(process, since_us) &&
            (is_sizeable(state, process) || (was_full && process->is_task))) {
            process->fate = FATE_VICTIM;
            events_involve(event, process);
        }
    }
}
