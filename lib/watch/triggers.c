#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/number.h"
#include "lib/base/printable.h"
#include "lib/inspect/pagemap.h"
#include "lib/watch/watch_private.h"

static void describe_level(struct level level, char *text, size_t size)
{
    if (level.percent > 0)
        text_format(text, size, "%g%%", level.percent);
    else
        text_copy(text, size, figure_bytes(level.bytes).text);
}

/* Every watcher of the job on this node sees its limit fill. The first to do so reports it. A step
 * that begins later reports again, unless the job was over the threshold all along. */
static bool claim_for_job(const struct watch *watch, uint64_t threshold, bool was_over_at_start)
{
    struct spool_name name;
    uint64_t reported_us = 0;

    text_format(name.text, sizeof name.text, "passed-%llu", (unsigned long long)threshold);
    spool_lock(watch->spool);
    int fd = spool_open_file(watch->spool, name.text, O_RDWR | O_CREAT);
    bool was_reported = pread(fd, &reported_us, sizeof reported_us, 0) == sizeof reported_us &&
                        (was_over_at_start || reported_us >= watch->state->plan.started_us);
    bool claimed = !was_reported;
    if (claimed && pwrite(fd, &watch->now_us, sizeof watch->now_us, 0) < 0)
        unlinkat(watch->spool, name.text, 0);
    file_close(fd);
    spool_unlock(watch->spool);
    return claimed;
}

static bool is_jobs_limit(const struct limits *limits, uint32_t level)
{
    for (uint32_t i = 0; i < limits->count; i++)
        if (limits->levels[i].scope == SCOPE_JOB &&
            limits->levels[i].bytes == limits->levels[level].bytes)
            return true;
    return false;
}

/* With --mem-limit, percentages are of that alone. */
static bool has_thresholds(const struct limits *limits, uint32_t level)
{
    return limits->levels[level].source == LIMIT_OPTION ||
           limits_lowest(limits)->source != LIMIT_OPTION;
}

static void check_level(struct watch *watch, uint32_t index)
{
    struct state *state = watch->state;
    const struct limits *limits = &state->plan.limits;
    struct level level = state->plan.options.full_at.at[index];

    for (uint32_t i = 0; i < limits->count && !(state->fired_levels >> index & 1); i++) {
        const struct gauge *gauge = &state->gauges[i];
        uint64_t threshold = level_bytes(level, limits->levels[i].bytes);

        if (!has_thresholds(limits, i) || gauge->peak < threshold)
            continue;
        state->fired_levels |= 1U << index;
        if (is_jobs_limit(limits, i) &&
            !claim_for_job(watch, threshold, gauge->approach[0].used >= threshold))
            return;
        struct event *event = events_add(watch, TRIGGER_FULL, i);
        if (event)
            describe_level(level, event->detail, sizeof event->detail);
        /* A peak between two looks may be that of a process that is gone. */
        EACH_WATCHED (process, state) {
            if (gauge->fill < threshold && process->role == ROLE_JOB && !process->is_alive &&
                process->ledger[0] && process->gone_us > state->judged_us)
                events_involve(event, process);
        }
    }
}

void triggers_check_limits(struct watch *watch)
{
    struct state *state = watch->state;
    const struct options *options = &state->plan.options;

    /* After a kill, that a threshold was passed on the way is no news. */
    for (uint32_t i = 0; i < options->full_at.count && state->job_kills == 0; i++)
        check_level(watch, i);
    if (options->after_us && !state->trigger_counts[TRIGGER_SECONDS] && !watch->is_finisher &&
        watch->now_us >= state->plan.started_us + options->after_us) {
        struct event *event = events_add(watch, TRIGGER_SECONDS, state_lowest_level(state));

        if (event)
            text_copy(event->detail, sizeof event->detail,
                      figure_duration(clock_seconds(options->after_us)).text);
    }
}

uint64_t triggers_limit_headroom(const struct watch *watch)
{
    const struct state *state = watch->state;
    const struct levels *levels = &state->plan.options.full_at;
    uint64_t headroom = UINT64_MAX;

    for (uint32_t i = 0; i < state->plan.limits.count; i++) {
        const struct limit *limit = &state->plan.limits.levels[i];
        uint64_t fill = state->gauges[i].fill;

        /* The last look before a kill is evidence too. A limit that nothing enforces is left
         * behind. */
        if (limit->hard_bytes || fill < limit->bytes + limit->bytes / 4)
            headroom = min(headroom, excess(max(limit->bytes, limit->hard_bytes), fill));
        for (uint32_t index = 0; index < levels->count; index++)
            if (!(state->fired_levels >> index & 1))
                headroom =
                    min(headroom, excess(level_bytes(levels->at[index], limit->bytes), fill));
    }
    return headroom;
}

bool triggers_need_polling(const struct options *options)
{
    bool needed = options->signals || options->allocation_count;

    for (int i = 0; i < PROCESS_LEVEL_COUNT; i++)
        needed |= level_is_set(options->process_levels[i]);
    return needed;
}

/* One signal from scancel reaches every rank and the watcher, and is one event. The next event
 * begins when one of them gets another, or after a pause. A rank's is known only to have come
 * since the last census. */
void triggers_signal_arrived(struct watch *watch, int number, uint64_t earliest_us,
                             uint32_t *round_of_source)
{
    struct state *state = watch->state;

    if (*round_of_source == state->signal_round || earliest_us > state->signal_round_us + SECOND) {
        struct event *event = events_add(watch, TRIGGER_SIGNAL, state_lowest_level(state));
        const char *name = value_signal_name(number);

        state->signal_round++;
        state->signal_round_us = watch->now_us;
        if (event)
            text_format(event->detail, sizeof event->detail, "SIG%s", name ? name : "");
    }
    *round_of_source = state->signal_round;
}

struct stack_check {
    struct level level;
    uint64_t limit;
    struct ledger_stack_use over; /* the deepest that is over the level */
};

static void check_stack(struct stack_check *check, struct watched *process,
                        struct ledger_stack_use use)
{
    uint64_t whole = use.size ? min(use.size, check->limit) : check->limit;

    if (use.used > process->deepest_stack.used)
        process->deepest_stack = use;
    if (use.used > check->over.used && use.used >= level_bytes(check->level, whole))
        check->over = use;
}

/* A stack's pages stay resident when it shrinks, so its lowest one is a high-water mark. */
static struct ledger_stack_use find_deep_stack(const struct watch *watch, struct watched *process,
                                               struct level level, uint64_t limit)
{
    struct stack_check check = {level, limit, {0}};
    size_t count = 0;

    check_stack(&check, process, process->totals.deepest_stack);
    check_stack(&check, process, process->totals.fullest_stack);
    if (!process->is_alive)
        return check.over;
    check_stack(&check, process,
                (struct ledger_stack_use){.used = process->status.memory.main_stack,
                                          .size = proc_read_limit(process->pid, "Max stack size"),
                                          .tid = process->pid});

    struct ledger_thread_stack *stacks =
        ledger_read_thread_stacks(watch->ledger_fds[slot_of(watch, process)], &count);
    int pagemap = count ? proc_open(process->pid, "pagemap") : -1;
    for (size_t i = 0; pagemap >= 0 && i < count; i++) {
        uint64_t top = stacks[i].low + stacks[i].size;

        check_stack(&check, process,
                    (struct ledger_stack_use){
                        .used = top - pagemap_lowest_touched(pagemap, stacks[i].low, top),
                        .size = stacks[i].size,
                        .tid = stacks[i].tid});
    }
    file_close(pagemap);
    free(stacks);
    return check.over;
}

/* High-water marks, so that what was crossed and left again between two looks still counts. */
static uint64_t mark_of(const struct watched *process, enum process_level which)
{
    if (which == LEVEL_RSS)
        return process->status.memory.peak_resident;
    if (which == LEVEL_VIRT)
        return process->status.memory.peak_virtual;
    return process->totals.peak_bytes;
}

static bool has_reached(struct watch *watch, struct watched *process, enum trigger trigger,
                        char *detail, size_t size)
{
    const struct plan *plan = &watch->state->plan;
    uint64_t limit = state_limit(watch->state);

    if (trigger == TRIGGER_ALLOCATION_COUNT) {
        text_copy(detail, size, figure_count(plan->options.allocation_count).text);
        return plan->options.allocation_count &&
               process->totals.call_count >= plan->options.allocation_count;
    }
    struct level level = plan->options.process_levels[trigger];
    if (!level_is_set(level))
        return false;
    if (trigger == TRIGGER_STACK) {
        struct ledger_stack_use use = find_deep_stack(watch, process, level, limit);

        text_format(detail, size, "%s in thread %d", figure_bytes(use.used).text, (int)use.tid);
        return use.used > 0;
    }
    uint64_t threshold = level_bytes(level, limit);
    uint64_t mark = mark_of(process, (enum process_level)trigger);
    text_copy(detail, size, figure_bytes(threshold).text);
    if (mark < threshold)
        watch->process_headroom = min(watch->process_headroom, threshold - mark);
    return mark >= threshold;
}

/* Processes that reach a level together share one dump. */
static void check_trigger(struct watch *watch, enum trigger trigger)
{
    struct event *event = NULL;
    char detail[sizeof event->detail];

    EACH_WATCHED (process, watch->state) {
        if (process->role != ROLE_JOB || process->is_judged ||
            (process->fired_triggers >> trigger & 1) ||
            (process->is_task && !process->ledger[0] &&
             process->origin.forked) /* not yet its program */
            || !has_reached(watch, process, trigger, detail, sizeof detail))
            continue;
        if (!event) {
            event = events_add(watch, trigger, state_lowest_level(watch->state));
            if (!event)
                return;
            text_copy(event->detail, sizeof event->detail, detail);
        }
        process->fired_triggers |= 1U << trigger;
        events_involve(event, process);
    }
}

void triggers_check_processes(struct watch *watch)
{
    static const enum trigger triggers[] = {TRIGGER_RSS, TRIGGER_VIRT, TRIGGER_REQ, TRIGGER_STACK,
                                            TRIGGER_ALLOCATION_COUNT};
    struct state *state = watch->state;

    watch->process_headroom = UINT64_MAX;
    if (!triggers_need_polling(&state->plan.options))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(triggers); i++)
        check_trigger(watch, triggers[i]);
    EACH_WATCHED (process, state) {
        if (process->role != ROLE_JOB || process->signals_seen >= process->totals.signal_count)
            continue;
        process->signals_seen =
            (uint32_t)max(process->signals_seen, excess(process->totals.signal_count, EVENT_SLOTS));
        for (; process->signals_seen < process->totals.signal_count; process->signals_seen++)
            triggers_signal_arrived(watch, process->totals.last_signal, watch->state->judged_us,
                                    &process->signal_round);

        const struct event *latest = &state->events[state->event_count % EVENT_SLOTS];
        if (latest->trigger == TRIGGER_SIGNAL && !latest->is_done)
            events_involve(latest, process);
    }
}
