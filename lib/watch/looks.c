/* Keeps each process's look recent enough to explain a kill. A steady job needs none. */
#include "lib/base/number.h"
#include "lib/watch/watch_private.h"

/* How far the last look at a process may be from the truth, or 0 if that is near enough. */
static uint64_t staleness(const struct watch *watch, const struct watched *process)
{
    const struct gauge *gauge = state_main_gauge(watch->state);
    const struct page_scan *look = &process->scan;
    uint64_t limit = state_limit(watch->state);
    uint64_t own = watched_own_bytes(process);
    uint64_t change =
        difference(own, look->own) + min(difference(process->totals.live_bytes, look->live), own);
    uint64_t tolerance = max(own / 25, max(limit / 1000, MIB / 2));

    /* Copying inherited pages, and writing to tmpfs, change none of a process's own figures. */
    if (watch->now_us > look->time_us + SECOND / 8) {
        uint64_t rise = difference(gauge->usage.used, process->used_at_scan);

        change += min(gauges_need_census(watch) ? look->inherited / 4 : rise / 2, look->inherited);
        change += min(rise, difference(gauge->usage.shared, process->shared_at_scan)) / 2;
    }
    /* While the job grows, each look comes a third of the remaining way to the limit. */
    if (watch->is_moving)
        tolerance =
            max(tolerance, (uint64_t)((double)excess(limit, gauge->fill) / 3 *
                                      (double)max(own, change) / (double)max(gauge->fill, 1)));
    return change > tolerance ? change : 0;
}

static void take_look(struct watch *watch, struct watched *process)
{
    const struct usage *usage = &state_main_gauge(watch->state)->usage;
    struct scan_request request = state_scan_request(watch->state, process, usage);
    struct ledger *ledger =
        process->ledger[0] ? ledger_load(watch->ledger_fds[slot_of(watch, process)]) : NULL;

    request.status_fd = watch->status_fds[slot_of(watch, process)];
    request.ledger_fd = watch->ledger_fds[slot_of(watch, process)];
    request.ledger = ledger;
    page_scan_take(&request, &process->scan);
    process->scanned_us = watch->now_us;
    process->highest_scanned = max(process->highest_scanned, watched_own_bytes(process));
    process->used_at_scan = usage->used;
    process->shared_at_scan = usage->shared;
    ledger_destroy(ledger);
}

/* What a process gains after its last scan is what a kill leaves in doubt. These scans need no
 * budget, since a process can reach only so many new highs. */
void looks_renew_at_new_highs(struct watch *watch)
{
    enum { HIGHS_PER_LIMIT = 12 };
    uint64_t limit = state_limit(watch->state);

    EACH_WATCHED (process, watch->state) {
        if (process->role == ROLE_JOB && process->is_alive &&
            watched_own_bytes(process) >
                process->highest_scanned + max(limit / HIGHS_PER_LIMIT, MIB))
            take_look(watch, process);
    }
}

void looks_follow_inputs(struct watch *watch)
{
    struct state *state = watch->state;
    uint64_t used = state_main_gauge(state)->fill;
    pid_t readers[MAX_INPUT_READERS];
    size_t count = 0;

    if (!inputs_are_due(&state->inputs, watch->now_us, used, state_limit(state)))
        return;
    EACH_WATCHED (process, state) {
        if (process->role == ROLE_JOB && process->is_alive && count < MAX_INPUT_READERS)
            readers[count++] = process->pid;
    }
    inputs_follow(&state->inputs, readers, count, watch->now_us, used);
}

bool looks_renew_stalest(struct watch *watch)
{
    struct watched *stalest = NULL;
    uint64_t worst = 0;

    EACH_WATCHED (process, watch->state) {
        bool has_news = process->role == ROLE_JOB && process->is_alive &&
                        process->scanned_us < process->seen_us;
        uint64_t its = has_news ? staleness(watch, process) : 0;

        if (its > worst) {
            stalest = process;
            worst = its;
        }
    }
    if (stalest)
        take_look(watch, stalest);
    return stalest != NULL;
}
