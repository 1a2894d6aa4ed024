#include "lib/base/number.h"
#include "lib/watch/watch_private.h"

/* A program that went on for longer, or allocated more, had dealt with the refusal. */
enum { GIVING_UP_SECONDS = 5, GIVING_UP_BYTES = 16 << 20, MOST_FAILURE_DUMPS = 3 };

static bool has_failed(const struct state *state, const struct watched *process)
{
    if (watched_has_exit_record(process))
        return process->totals.exit_status != 0;
    return process->ledger[0] && !state->is_cancelled && !process->was_sigkilled;
}

static bool was_ended_by_refusal(const struct watched *process)
{
    uint64_t last_alive = most(most(process->totals.ended_us, process->totals.last_us),
                               excess(process->seen_us, process->ledger_started_us));

    if (process->failure.count == 0)
        return false;
    /* Writing a core file can take a crashed process minutes. */
    if (!watched_has_exit_record(process) &&
        (process->dumps_core || process->failure.call == CALL_STACK_OVERFLOW))
        last_alive = process->totals.last_us;
    return last_alive <= process->failure.time_us + GIVING_UP_SECONDS * SECOND &&
           process->totals.allocated_bytes - process->failure.allocated_bytes < GIVING_UP_BYTES;
}

static bool had_locked_all_it_may(const struct watched *process)
{
    uint64_t locked = process->status.memory.locked;

    return process->lock_limit > 0 && process->lock_limit < UINT64_MAX &&
           locked >= process->lock_limit - process->lock_limit / 10;
}

static enum trigger trigger_of_call(enum ledger_call call)
{
    if (call == CALL_STACK_OVERFLOW)
        return TRIGGER_STACK_OVERFLOW;
    return call == CALL_MLOCK || call == CALL_MLOCKALL ? TRIGGER_LOCK_FAILURE
                                                       : TRIGGER_ALLOCATION_FAILURE;
}

/* After a census, and with no kill pending. Ranks that fail alike share one dump. */
void failures_judge_ended(struct watch *watch)
{
    struct state *state = watch->state;
    struct event *event = NULL;
    bool has_lost_rank = false;

    EACH_WATCHED (process, state) {
        if (process->role != ROLE_JOB || process->is_alive || process->is_judged)
            continue;
        process->is_judged = true;

        bool is_by_call = was_ended_by_refusal(process);
        enum trigger trigger =
            is_by_call ? trigger_of_call(process->failure.call) : TRIGGER_LOCK_FAILURE;
        if (!has_failed(state, process) || !(is_by_call || had_locked_all_it_may(process))) {
            /* Under mpirun the step may go on, and end well, long after its ranks were cut down. */
            has_lost_rank |= has_failed(state, process) && process->rank >= 0 && !process->is_task;
            continue;
        }
        if (!event || event->trigger != trigger || event->is_by_call != is_by_call)
            event = state->trigger_counts[trigger] < MOST_FAILURE_DUMPS
                        ? events_add(watch, trigger, state_lowest_level(state))
                        : NULL;
        if (event)
            event->is_by_call = is_by_call;
        process->fate = FATE_VICTIM;
        events_involve(event, process);
    }
    if (has_lost_rank && !state->trigger_counts[TRIGGER_PEER])
        failures_look_for_peers(watch);
}

/* The ranks of the nodes that did not fail are the measure of those that did. The dump is written
 * only if some node turns out to have failed. */
void failures_look_for_peers(struct watch *watch)
{
    const struct state *state = watch->state;
    bool has_own_dump =
        state->trigger_counts[TRIGGER_EXIT] || state->written.last_trigger == TRIGGER_PEER;

    for (int trigger = TRIGGER_OOM_KILL; trigger < TRIGGER_COUNT; trigger++)
        has_own_dump |= state->trigger_counts[trigger] > 0;
    if (!has_own_dump && (state->plan.job.node_count > 1 || state->plan.job.spans_nodes))
        events_add(watch, TRIGGER_PEER, state_lowest_level(state));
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

    if (state->is_cancelled || held < limit - limit / 10)
        return false;
    if (state->plan.job.scheduler != SCHEDULER_SLURM)
        return is_over || state->outlived_tasks;
    /* Only proctrack/cgroup would have taken the watcher along with a step that was cancelled. */
    return (is_over && slurm_config_mentions("OverMemoryKill")) ||
           (state->outlived_tasks && slurm_config_mentions("proctrack/cgroup"));
}

/* In the finisher, which knows how the tasks ended. */
void failures_judge_step(struct watch *watch)
{
    struct state *state = watch->state;
    uint32_t level = state_lowest_level(state);
    const struct limit *limit = &state->plan.limits.levels[level];
    uint64_t last_gone_us = 0;

    if (state->ending < ENDED_BY_SIGKILL || state->job_kills ||
        state->trigger_counts[TRIGGER_KILLED] || limit->source == LIMIT_NODE)
        return;
    EACH_WATCHED (process, state) {
        if (was_cut_down(process, 0) && watched_own_bytes(process) > limit->bytes / 100)
            last_gone_us = most(last_gone_us, process->gone_us);
    }
    uint64_t since_us = excess(last_gone_us, SECOND);
    /* HTCondor has the kernel kill its whole cgroup, and removes it with the count of kills. */
    bool was_full = state->ending == ENDED_UNSEEN && limit->source == LIMIT_CGROUP &&
                    state->gauges[level].fill >= limit->bytes - limit->bytes / 5;
    if (!was_full &&
        (!last_gone_us || !was_for_memory(watch, sum_of_resident(state, since_us), limit->bytes)))
        return;

    struct event *event = events_add(watch, TRIGGER_KILLED, level);
    if (!event)
        return;
    event->time_us = state->ending == ENDED_UNSEEN ? state->looked_us : last_gone_us;
    event->since_us = since_us;
    if (state->ending == ENDED_UNSEEN)
        text_copy(event->detail, sizeof event->detail, DETAIL_UNSEEN);
    event->usage = (struct usage){0};
    EACH_WATCHED (process, state) {
        if (!was_cut_down(process, since_us))
            continue;
        event->usage.anonymous += watched_own_bytes(process);
        event->usage.shared = most(event->usage.shared, process->status.memory.shared);
        event->usage_us = process->seen_us;
        if (watched_own_bytes(process) > limit->bytes / 100 || (was_full && process->is_task)) {
            process->fate = FATE_VICTIM;
            events_involve(event, process);
        }
    }
    event->fill = event->usage.used = event->usage.anonymous + event->usage.shared;
    if (was_full) {
        event->usage = state->gauges[level].usage;
        event->usage_us = state->gauges[level].time_us;
        event->fill = state->gauges[level].fill;
    }
}
