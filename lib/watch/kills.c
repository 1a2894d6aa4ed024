/* The kernel counts its kills, but tells an unprivileged user nothing of whom it killed. A victim
 * is a process that went, with no exit record, while the count rose. */
#include <limits.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/watch/watch_private.h"

/* A large process takes a while to die. Later kills are only counted. */
enum { PATIENCE_SECONDS = 2, MAX_KILL_DUMPS = 3, SHARE_OF_A_LIKELY_VICTIM = 1000 };

struct suspects {
    struct watched **list;
    size_t count;
};

static uint64_t new_kills(struct watch *watch)
{
    struct state *state = watch->state;
    uint32_t ours = state->written.lookups_killed;

    state->kills += excess(ours, state->lookups_discounted);
    state->lookups_discounted = ours;

    uint64_t count = plan_read_kills(&state->plan);
    if (count <= state->kills) {
        state->kills = count ? count : state->kills;
        watch->unexplained_kill_us = 0;
    }
    return excess(count, state->kills);
}

bool kills_are_pending(struct watch *watch)
{
    return new_kills(watch) > 0;
}

static uint64_t size_of(const struct state *state, const struct watched *process)
{
    uint64_t seen = watched_own_bytes(process) + process->status.memory.shared;

    return min(max(seen, process->totals.live_bytes + process->totals.pending_bytes),
               state_limit(state));
}

typedef bool test_fn(const struct state *state, const struct watched *process, uint64_t largest);

static bool is_in_a_cgroup_with_kills(const struct state *state, const struct watched *process,
                                      uint64_t largest)
{
    char path[PATH_MAX];

    (void)largest;
    text_format(path, sizeof path, "%s%s", state->plan.limits.step_cgroup, process->cgroup);
    return !state->plan.owns_cgroup || cgroup_read_kills(&state->plan.limits.tree, path) > 0;
}

/* The kernel takes the largest. */
static bool is_large(const struct state *state, const struct watched *process, uint64_t largest)
{
    return size_of(state, process) >= largest / 4;
}

/* Keeps those that pass, unless that would leave fewer than there were kills. */
static void narrow(const struct state *state, struct suspects *suspects, uint64_t kills,
                   test_fn *test)
{
    uint64_t largest = 0;
    size_t passed = 0;

    for (size_t i = 0; i < suspects->count; i++)
        largest = max(largest, size_of(state, suspects->list[i]));
    for (size_t i = 0; i < suspects->count; i++) {
        struct watched *process = suspects->list[i];

        if (test(state, process, largest)) {
            suspects->list[i] = suspects->list[passed];
            suspects->list[passed++] = process;
        }
    }
    if (passed >= kills)
        suspects->count = passed;
}

static struct suspects find_suspects(const struct watch *watch, uint64_t kills)
{
    struct state *state = watch->state;
    bool spared_tasks = watch->is_finisher && state->ending < ENDED_BY_SIGKILL;
    struct suspects suspects = {0};

    EACH_WATCHED (process, state) {
        if (process->role == ROLE_JOB && !process->is_judged && !watched_has_exit_record(process) &&
            (!process->is_alive || process->was_sigkilled) && !(process->is_task && spared_tasks))
            *ARRAY_PUSH(suspects.list, suspects.count) = process;
    }
    narrow(state, &suspects, kills, is_in_a_cgroup_with_kills);
    narrow(state, &suspects, kills, is_large);
    return suspects;
}

/* Without this, a `sleep` that ended at the right moment would be named for a victim that came and
 * went between two looks. */
static bool is_likely(const struct state *state, const struct watched *process)
{
    uint64_t largest_survivor = 0;

    if (process->was_sigkilled ||
        (process->is_task && state->ending == ENDED_BY_SIGKILL && state->plan.job.local_tasks == 1))
        return true;
    EACH_WATCHED (other, state) {
        if (other->role == ROLE_JOB && other->is_alive && !other->was_sigkilled)
            largest_survivor = max(largest_survivor, watched_own_bytes(other));
    }
    return size_of(state, process) >= largest_survivor / 2 &&
           (process->ledger[0] ||
            size_of(state, process) >= max(2 * MIB, state_limit(state) / SHARE_OF_A_LIKELY_VICTIM));
}

/* A job that had filled its limit has just given the node back all the room that it now has. */
static bool could_node_fill(const struct limit *limit, const struct gauge_reading *after)
{
    struct usage node;
    uint64_t total = proc_read_node_usage(&node);

    return !total || !after->is_valid ||
           excess(total, node.used) >= excess(limit->hard_bytes, after->fill) / 4 * 3;
}

/* cgroup v1 also counts a hit whenever it drops page cache to stay in its limit. */
static bool was_hit(const struct state *state, uint32_t level, const struct gauge_reading *after)
{
    const struct limits *limits = &state->plan.limits;
    const struct limit *limit = &limits->levels[level];
    const struct gauge *gauge = &state->gauges[level];
    uint64_t room = excess(limit->hard_bytes, gauge->fill + gauge->usage.dirty);

    return limit->hard_bytes &&
           cgroup_read_limit_hits(&limits->tree, limit->cgroup) > gauge->earlier_hits &&
           (limits->tree.version == 2 || room < limit->hard_bytes / 8 ||
            could_node_fill(limit, after));
}

static bool find_limit_that_was_hit(const struct state *state,
                                    const struct gauge_reading after[MAX_LIMITS], uint32_t *level)
{
    const struct limits *limits = &state->plan.limits;
    double fullest = -1;

    *level = state_lowest_level(state);
    for (uint32_t i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->levels[i];
        double share = (double)state->gauges[i].fill / (double)max(limit->hard_bytes, 1);

        if (share > fullest && was_hit(state, i, &after[i])) {
            fullest = share;
            *level = i;
        }
    }
    return fullest >= 0;
}

static struct event *add_event(struct watch *watch, uint64_t kills)
{
    struct state *state = watch->state;
    struct gauge_reading after[MAX_LIMITS];
    uint32_t level;

    gauges_read(watch, after);
    bool hit_limit = find_limit_that_was_hit(state, after, &level);
    struct event *event =
        state->kill_events < MAX_KILL_DUMPS ? events_add(watch, TRIGGER_OOM_KILL, level) : NULL;

    state->job_kills += (uint32_t)kills;
    if (!event) {
        state->undumped_failures += (uint32_t)kills;
        return NULL;
    }
    state->kill_events++;
    event->time_us = watch->unexplained_kill_us;
    event->hit_limit = hit_limit;
    event->kills = (uint32_t)kills;
    /* Files in memory outlive the victim, so they can be measured late. */
    if (after[level].is_valid && after[level].usage.shared > event->usage.shared) {
        event->usage.used += after[level].usage.shared - event->usage.shared;
        event->usage.shared = after[level].usage.shared;
    }
    return event;
}

void kills_judge(struct watch *watch)
{
    struct state *state = watch->state;
    uint64_t kills = new_kills(watch);
    size_t likely = 0;

    if (kills == 0)
        return;
    if (!watch->unexplained_kill_us)
        watch->unexplained_kill_us = watch->now_us;

    struct suspects suspects = find_suspects(watch, kills);
    for (size_t i = 0; i < suspects.count; i++)
        likely += is_likely(state, suspects.list[i]);
    bool may_learn_more = !watch->is_finisher &&
                          watch->now_us < watch->unexplained_kill_us + PATIENCE_SECONDS * SECOND;
    /* In a cgroup that others share, a kill is ours only if one of our processes fits it. */
    bool is_ours = likely > 0 || state->plan.owns_cgroup;
    if (likely > 0 || !may_learn_more) {
        const struct event *event = is_ours ? add_event(watch, kills) : NULL;

        for (size_t i = 0; is_ours && i < suspects.count; i++) {
            struct watched *process = suspects.list[i];

            process->is_judged = true;
            process->fate = suspects.count <= kills && is_likely(state, process)
                                ? FATE_VICTIM
                                : FATE_MAYBE_VICTIM;
            events_involve(event, process);
        }
        state->kills += kills;
        watch->unexplained_kill_us = 0;
    }
    free(suspects.list);
}
