#include "lib/base/number.h"
#include "lib/system/loan.h"
#include "lib/watch/watch_private.h"

enum { FIRST_TIMELINE_SHIFT = 13, APPROACH_STEPS = 64, HITS_SECONDS = 2 };

static bool is_summed(const struct limit *limit)
{
    return limit->source != LIMIT_CGROUP && limit->source != LIMIT_NODE && !limit->cgroup[0];
}

bool gauges_need_census(const struct watch *watch)
{
    const struct limits *limits = &watch->state->plan.limits;

    return is_summed(&limits->levels[limits->count - 1]);
}

/* Shared memory is taken to be the same for all who map it, so that it counts once. */
static struct gauge_reading sum_processes(const struct state *state, const struct limit *limit)
{
    struct gauge_reading reading = {.is_valid = true};
    struct usage *usage = &reading.usage;
    uint64_t largest_virtual = 0;

    EACH_WATCHED (process, state) {
        const struct proc_memory *memory = &process->status.memory;

        if (process->role != ROLE_JOB || !process->is_alive)
            continue;
        usage->anonymous += watched_own_bytes(process);
        usage->shared = max(usage->shared, memory->shared);
        usage->kernel += memory->page_tables;
        usage->swapped += memory->swapped;
        largest_virtual = max(largest_virtual, memory->virtual_size);
    }
    usage->used = usage->anonymous + usage->shared + usage->kernel;
    reading.fill = limit->source == LIMIT_RLIMIT ? largest_virtual : usage->used;
    return reading;
}

/* No cgroup counts pinned pages, or locked ones that are not yet on the kernel's list of them. */
static uint64_t locked_by_processes(const struct state *state)
{
    uint64_t locked = 0;

    EACH_WATCHED (process, state) {
        locked +=
            process->role == ROLE_JOB && process->is_alive ? process->status.memory.locked : 0;
    }
    return locked;
}

void gauges_read(struct watch *watch, struct gauge_reading readings[MAX_LIMITS])
{
    const struct limits *limits = &watch->state->plan.limits;
    uint64_t locked = locked_by_processes(watch->state);

    for (uint32_t i = 0; i < limits->count; i++) {
        struct gauge_reading *reading = &readings[i];

        if (is_summed(&limits->levels[i])) {
            *reading = sum_processes(watch->state, &limits->levels[i]);
        } else {
            reading->is_valid = limits->levels[i].source == LIMIT_NODE
                                    ? proc_read_node_usage(&reading->usage) > 0
                                    : cgroup_gauge_read(&watch->cgroups[i], &reading->usage);
            reading->fill = reading->is_valid ? reading->usage.used : 0;
        }
        if (reading->is_valid)
            reading->usage.locked = max(reading->usage.locked, locked);
    }
}

static void extend_timeline(struct gauge *gauge, uint64_t elapsed_us, const struct usage *usage)
{
    struct usage *timeline = gauge->timeline;

    gauge->timeline_shift = (uint32_t)max(gauge->timeline_shift, FIRST_TIMELINE_SHIFT);
    for (; elapsed_us >> gauge->timeline_shift >= TIMELINE_LENGTH; gauge->timeline_shift++) {
        for (uint32_t i = 0; i < gauge->timeline_length; i++)
            if (i % 2 == 0 || timeline[i].used > timeline[i / 2].used)
                timeline[i / 2] = timeline[i];
        gauge->timeline_length = (gauge->timeline_length + 1) / 2;
    }

    uint64_t slot = elapsed_us >> gauge->timeline_shift;
    bool is_new = slot >= gauge->timeline_length;
    /* The lower, or a dying process would seem to stay until the finisher looks. */
    while (gauge->timeline_length <= slot)
        timeline[gauge->timeline_length++] =
            usage->used < gauge->usage.used ? *usage : gauge->usage;
    if (is_new || usage->used >= timeline[slot].used)
        timeline[slot] = *usage;
}

static void add_approach(struct gauge *gauge, uint64_t time_us, uint64_t fill)
{
    gauge->approach[gauge->approach_count % APPROACH_LENGTH].time_us = time_us;
    gauge->approach[gauge->approach_count++ % APPROACH_LENGTH].used = fill;
}

/* The timeline of a long run is too coarse to show a burst, so the latest changes are kept too. */
static void extend_approach(struct gauge *gauge, uint64_t now_us, uint64_t fill, uint64_t limit)
{
    if (gauge->approach_count > 0) {
        uint64_t last_us = gauge->approach[(gauge->approach_count - 1) % APPROACH_LENGTH].time_us;
        uint64_t last = gauge->approach[(gauge->approach_count - 1) % APPROACH_LENGTH].used;

        if (difference(fill, last) < limit / APPROACH_STEPS)
            return;
        if (excess(gauge->time_us, last_us) > 2 * (now_us - gauge->time_us))
            add_approach(gauge, gauge->time_us, gauge->fill); /* where a level stretch ended */
    }
    add_approach(gauge, now_us, fill);
}

void gauges_note(struct watch *watch, const struct gauge_reading readings[MAX_LIMITS])
{
    struct state *state = watch->state;

    for (uint32_t i = 0; i < state->plan.limits.count; i++) {
        struct gauge *gauge = &state->gauges[i];

        if (!readings[i].is_valid)
            continue;
        extend_timeline(gauge, excess(watch->now_us, state->plan.started_us), &readings[i].usage);
        extend_approach(gauge, watch->now_us, readings[i].fill, state->plan.limits.levels[i].bytes);
        gauge->usage = readings[i].usage;
        gauge->fill = readings[i].fill;
        gauge->time_us = watch->now_us;
        gauge->peak = max(gauge->peak, gauge->fill);
        gauge->cache_peak = max(gauge->cache_peak, gauge->usage.cache);
    }
    state->looked_us = watch->now_us;
}

/* A peak between two looks. The kernel's marks include file pages, which must raise no alarm, so
 * a cgroup's counts only as far as one of the step's processes bears it out. */
static uint64_t unseen_peak(const struct watch *watch, uint32_t level)
{
    const struct limits *limits = &watch->state->plan.limits;
    const struct limit *limit = &limits->levels[level];
    const struct gauge *gauge = &watch->state->gauges[level];
    uint64_t rise = 0;

    EACH_WATCHED (process, watch->state) {
        const struct proc_memory *memory = &process->status.memory;
        uint64_t peak = memory->peak_resident;
        uint64_t files = excess(memory->resident, memory->anonymous + memory->shared);

        if (process->role != ROLE_JOB || process->origin.forked)
            continue;
        if (limit->source == LIMIT_RLIMIT)
            rise = max(rise, memory->peak_virtual);
        else if (is_summed(limit)) /* with no cgroup to ask, the ledger is the second witness */
            rise = max(rise, min(excess(peak, files), process->totals.peak_bytes / 8 * 9));
        else
            rise += excess(peak, files);
    }
    if (is_summed(limit) || limit->source == LIMIT_NODE)
        return limit->source == LIMIT_NODE ? 0 : rise;
    return min(excess(cgroup_read_peak(&limits->tree, limit->cgroup), gauge->cache_peak), rise);
}

void gauges_note_slow_figures(struct watch *watch)
{
    struct state *state = watch->state;
    const struct limits *limits = &state->plan.limits;
    uint64_t elapsed = excess(watch->now_us, state->plan.started_us);
    struct usage node;

    state->node_available = proc_read_node_usage(&node);
    state->node_available = excess(state->node_available, node.used);
    if (!state->node_free_at_start) {
        state->node_free_at_start = excess(state->node_available, node.cache);
        state->node_cache_at_start = node.cache;
    }
    history_record(&state->node_free, elapsed, excess(state->node_available, node.cache));
    history_record(&state->node_swap, elapsed, node.swapped);
    history_record(&state->node_cache, elapsed, node.cache);

    for (uint32_t i = 0; i < limits->count; i++) {
        struct gauge *gauge = &state->gauges[i];
        struct limit *limit = &state->plan.limits.levels[i];

        gauge->peak = max(gauge->peak, unseen_peak(watch, i));
        if (limit->source != LIMIT_CGROUP || watch->now_us < gauge->hits_us + HITS_SECONDS * SECOND)
            continue;
        uint64_t hits = cgroup_read_limit_hits(&limits->tree, limit->cgroup);
        gauge->earlier_hits = gauge->hits;
        gauge->hits = hits;
        gauge->hits_us = watch->now_us;

        /* Slurm can lower a running job's limit. */
        struct cgroup_limit now = cgroup_read_limit(&limits->tree, limit->cgroup);
        if (now.allocation && !loan_is_in(now.hard) &&
            (now.hard != limit->hard_bytes || now.allocation < limit->bytes)) {
            limit->bytes = now.allocation;
            limit->hard_bytes = now.hard;
        }
    }
}
