/* Tells a leak, a plateau and a burst apart. */
#include <math.h>

#include "lib/diagnose/diagnose_private.h"

enum { MIN_RISES = 3, MIN_DOUBLINGS = 6, MANY_BLOCKS = 32 };

/* Slurm's accounting looks every 30 seconds, unless a site says otherwise. */
#define LONGEST_BURST_S 30.0
#define SHORTEST_BASELINE_S 0.5

static uint64_t live_at(const struct site *site, size_t slot)
{
    return (uint64_t)site->history_kib[slot] * KIB;
}

static double end_of_slot(const struct process *process, size_t slot)
{
    return fmin((double)(slot + 1) * process->slot_s, process->age_s);
}

/* A buffer that is doubled when it is full grows in a few steps, however steadily it fills. */
static bool is_doubling_buffer(const struct site *site)
{
    size_t last = site->history_length - 1;
    size_t steps = 0;

    for (size_t slot = 1; slot <= last; slot++) {
        if (live_at(site, slot) < live_at(site, slot - 1) / 2)
            return false;
        steps += live_at(site, slot) > live_at(site, slot - 1) + live_at(site, slot - 1) / 4;
    }
    return site->blocks <= 2 && site->allocations >= MIN_DOUBLINGS && steps >= 2 &&
           live_at(site, last) > live_at(site, last / 3) + live_at(site, last / 3) / 2;
}

struct trend trend_of(const struct process *process, const struct site *site, double full_s)
{
    size_t last = site->history_length - 1;

    if (site->history_length < 2 || site->live == 0 || process->slot_s <= 0 || process->age_s <= 0)
        return (struct trend){0};

    /* Once the limit is reached the kernel stalls the job before it kills. Its crawl is no plateau,
     * and neither is a last slot that has only just begun. */
    double stalled_s = full_s - process->started_s - process->slot_s;
    while (last > 0 && live_at(site, last) <= live_at(site, last - 1) + site->live / 50 &&
           (end_of_slot(process, last - 1) >= stalled_s))
        last--;

    size_t first = last;
    size_t rises = 0;
    uint64_t largest_rise = 0;
    for (size_t slot = last, pauses = 0; slot > 0; slot--) {
        uint64_t rise = excess(live_at(site, slot), live_at(site, slot - 1));

        /* One pause is allowed for each two rises, and the rate is that of the later half. */
        if ((rise == 0 && ++pauses > rises / 2) || (rises >= MIN_RISES + 1 && slot <= last / 2))
            break;
        if (rise > 0) {
            first = slot - 1;
            rises++;
            largest_rise = max(largest_rise, rise);
        }
    }

    uint64_t gain = excess(live_at(site, last), live_at(site, first));
    double span_s = end_of_slot(process, last) - end_of_slot(process, first);
    /* A long stall leaves a short run very few slots. Two rises of many blocks must then do. */
    bool is_coarse =
        last == 2 && site->history_length > 2 * last + 1 && site->blocks >= MANY_BLOCKS;
    if (rises >= (is_coarse ? last : MIN_RISES) && span_s > 0 && largest_rise <= gain / 10 * 7 &&
        gain > 2 * site->live_error)
        return (struct trend){true, excess(site->live, live_at(site, 0)), (double)gain / span_s};
    if (is_doubling_buffer(site))
        return (struct trend){true, excess(site->live, live_at(site, 0)),
                              (double)site->live / process->age_s};
    return (struct trend){0};
}

uint64_t trend_live_before(const struct process *process, const struct site *site, double time_s)
{
    double slots = process->slot_s > 0 ? (time_s - process->started_s) / process->slot_s : 0;

    if (slots < 1 || site->history_length == 0)
        return 0;
    return live_at(site, (size_t)fmin(slots, (double)site->history_length) - 1);
}

double trend_time_full(const struct dump *dump)
{
    uint64_t nearly = dump->used - dump->used / 25;
    double time_s = dump->time_s;

    for (size_t i = dump->approach_length;
         dump->hit_limit && i-- > 0 && dump->approach[i].usage.used >= nearly;)
        time_s = dump->approach[i].time_s;
    return time_s;
}

/* How long the use had stayed near what it was at that point. */
static double length_of_plateau(const struct dump *dump, size_t end)
{
    uint64_t level = dump->approach[end].usage.used;
    uint64_t tolerance = dump->used / 25;
    size_t start = end;

    while (start > 0 && difference(dump->approach[start - 1].usage.used, level) <= tolerance)
        start--;
    return dump->approach[end].time_s - dump->approach[start].time_s;
}

struct burst trend_find_burst(const struct dump *dump, double full_s)
{
    for (size_t i = dump->approach_length;
         i-- > 0 && full_s - dump->approach[i].time_s <= LONGEST_BURST_S;) {
        uint64_t baseline = dump->approach[i].usage.used;
        double lasted_s = fmax(full_s - dump->approach[i].time_s, 0);
        double plateau_s = length_of_plateau(dump, i);
        double working_s = 0;

        /* Filling a few arrays with a pause after each is no burst: the plateau must be the rule.
         */
        for (size_t first = 0; first <= i && working_s == 0; first++)
            if (dump->approach[first].usage.used >= dump->used / 8)
                working_s = full_s - dump->approach[first].time_s;
        if (baseline >= dump->used / 6 && baseline <= dump->used - dump->used / 7 &&
            plateau_s >= 2 * lasted_s && plateau_s >= SHORTEST_BASELINE_S &&
            plateau_s >= fmin(working_s * 0.55, 10 * LONGEST_BURST_S))
            return (struct burst){true, dump->approach[i].time_s, lasted_s, baseline};
    }
    return (struct burst){0};
}

/* The lower of the rates over the last half and the last quarter of the run, so that a start-up
 * which is over does not pass for growth. */
double dump_recent_rate(const struct dump *dump)
{
    double rate = INFINITY;

    for (int parts = 2; parts <= 4 && dump->approach_length > 0; parts *= 2) {
        double span_s = (dump->time_s - dump->approach[0].time_s) / parts;
        size_t then = dump->approach_length - 1;

        while (then > 0 && dump->approach[then].time_s > dump->time_s - span_s)
            then--;
        double since_s = dump->time_s - dump->approach[then].time_s;
        uint64_t gain = excess(dump->used, dump->approach[then].usage.used);
        rate =
            fmin(rate, since_s > 0 && gain > dump->limit.bytes / 200 ? (double)gain / since_s : 0);
    }
    return isfinite(rate) ? rate : 0;
}
