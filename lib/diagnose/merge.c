/* Puts all ranks of all nodes together. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/diagnose/diagnose_private.h"

/* Blocks this large, and never freed, are arrays being set up: there is a last one. */
enum { ARRAYS_THAT_FILL_A_LIMIT = 24 };

struct merging {
    struct verdict *verdict;
    struct map sites_by_key;
    const struct view *view;
    struct merged_site **sites_by_stack; /* of the view's dump */
};

uint64_t amounts_measured(const struct amounts *amounts, enum measure measure)
{
    if (measure == BY_REQUESTED_PEAK)
        return amounts->at_peak;
    return measure == BY_REQUESTED ? amounts->live : amounts->resident;
}

bool verdict_site_is_trifle(const struct verdict *verdict, const struct merged_site *site)
{
    const struct dump *dump = verdict->principal.dump;
    bool is_of_peak = verdict->measure == BY_PEAK && dump->limit.source != LIMIT_NODE &&
                      dump->limit.source != LIMIT_RLIMIT;

    return amounts_measured(&site->all, verdict->measure) <
           (is_of_peak ? dump->peak : verdict->parts_total) / 25;
}

static struct merged_site *site_for(struct merging *merging, const struct site *site)
{
    struct verdict *verdict = merging->verdict;
    struct merged_site **known = &merging->sites_by_stack[site->stack];
    uint64_t weight = max(site->live, site->at_peak);
    struct call_path path;

    if (*known && weight <= (*known)->heaviest)
        return *known;
    call_path_create(&path, merging->view->dump, site->stack);
    size_t index = map_intern(&merging->sites_by_key, call_path_key(&path), verdict->site_count);
    if (index == verdict->site_count)
        *ARRAY_PUSH(verdict->sites, verdict->site_count) = memory_zeroed(1, sizeof **known);
    *known = verdict->sites[index];
    if (weight > (*known)->heaviest || !(*known)->path.lines) {
        call_path_clear(&(*known)->path);
        (*known)->path = path;
        (*known)->heaviest = weight;
        (*known)->is_mapping = site->is_mapping;
    } else {
        call_path_clear(&path);
    }
    return *known;
}

struct amounts merge_amounts(const struct verdict *verdict, const struct view *view,
                             const struct process *process, const struct site *site)
{
    const struct dump *dump = view->dump;
    bool is_here = view == verdict->nodes;
    struct amounts amounts = {.resident = site->resident,
                              .low = site->resident_low,
                              .high = site->resident_high,
                              .live = site->live,
                              .at_peak = site->at_peak,
                              .blocks = site->blocks,
                              .allocations = site->allocations,
                              .variance = (double)site->live_error * (double)site->live_error};
    /* Memory that is requested and never touched fills no limit but an address space's. */
    double touched =
        verdict->measure == BY_REQUESTED
            ? 1
            : (double)site->resident /
                  (double)max(max(site->live, verdict->measure == BY_PEAK ? site->at_peak : 0), 1);
    bool is_arrays =
        site->live / max(site->blocks, 1) >= dump->limit.bytes / ARRAYS_THAT_FILL_A_LIMIT &&
        site->allocations <= 2 * site->blocks;
    struct trend trend =
        trend_of(process, site, is_here ? verdict->full_s : process->started_s + process->age_s);

    if (trend.is_steady && !is_arrays) {
        amounts.growing = site->resident;
        amounts.gain = (uint64_t)fmin((double)trend.gain * touched, 0x1p62);
        amounts.rate = trend.rate * touched;
    }
    if (is_here && site->history_length > 4)
        amounts.late =
            excess(site->live, trend_live_before(process, site, verdict->full_s - process->slot_s));
    if (is_here && verdict->burst.exists)
        amounts.burst =
            min(site->resident,
                excess(site->live, trend_live_before(process, site, verdict->burst.began_s)));
    return amounts;
}

static void add_amounts(struct amounts *sum, const struct amounts *more)
{
    sum->resident += more->resident;
    sum->low += more->low;
    sum->high += more->high;
    sum->live += more->live;
    sum->at_peak += more->at_peak;
    sum->blocks += more->blocks;
    sum->allocations += more->allocations;
    sum->variance += more->variance;
    sum->growing += more->growing;
    sum->gain += more->gain;
    sum->rate += more->rate;
    sum->burst += more->burst;
    sum->late += more->late;
}

static void add_site(struct merging *merging, const struct process *process,
                     const struct site *site)
{
    struct merged_site *merged = site_for(merging, site);
    struct amounts amounts = merge_amounts(merging->verdict, merging->view, process, site);
    bool is_here = merging->view == merging->verdict->nodes;

    add_amounts(&merged->all, &amounts);
    if (is_here)
        add_amounts(&merged->here, &amounts);
    merged->is_estimate |= site->live_error > 0;
    if (merged->look_age_s >= 0)
        merged->look_age_s = process->has_look ? fmax(merged->look_age_s, process->look_age_s) : -1;
    if (merged->holding_count == 0 ||
        merged->holdings[merged->holding_count - 1].process != process)
        *ARRAY_PUSH(merged->holdings, merged->holding_count) =
            (struct holding){process, 0, 0, is_here};
    merged->holdings[merged->holding_count - 1].resident += site->resident;
    merged->holdings[merged->holding_count - 1].live +=
        merging->verdict->measure == BY_REQUESTED_PEAK ? site->at_peak : site->live;
}

static int ascending(const void *a, const void *b)
{
    return descending(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Of an even number the lower middle one, so that one of two ranks can stand out. */
struct spread spread_of(uint64_t *values, size_t count)
{
    ARRAY_SORT(values, count, ascending);
    return count ? (struct spread){count, values[0], values[(count - 1) / 2], values[count - 1]}
                 : (struct spread){0};
}

static void spread_site(struct merged_site *site, enum measure measure)
{
    uint64_t *values = memory_zeroed(site->holding_count, sizeof *values);

    for (size_t i = 0; i < site->holding_count; i++)
        values[i] =
            measure_is_resident(measure) ? site->holdings[i].resident : site->holdings[i].live;
    site->per_process = spread_of(values, site->holding_count);
    site->precedence = SIZE_MAX;
    free(values);
}

void merge_sites(struct verdict *verdict)
{
    const struct focus *focus = &verdict->focus;
    struct merging merging = {.verdict = verdict};

    for (merging.view = verdict->nodes; merging.view < verdict->nodes + verdict->node_count;
         merging.view++) {
        merging.sites_by_stack =
            memory_zeroed(merging.view->dump->stack_count, sizeof(struct merged_site *));
        EACH_PROCESS (process, merging.view->dump) {
            for (size_t i = 0;
                 i < process->site_count && (!focus->has_rank || process->rank == focus->rank); i++)
                add_site(&merging, process, &process->sites[i]);
        }
        free(merging.sites_by_stack);
    }
    map_clear(&merging.sites_by_key);
    for (size_t i = 0; i < verdict->site_count; i++)
        spread_site(verdict->sites[i], verdict->measure);
    merge_order_sites(verdict);
}

static int by_importance(const void *a, const void *b, void *argument)
{
    const struct merged_site *first = *(struct merged_site *const *)a;
    const struct merged_site *second = *(struct merged_site *const *)b;
    enum measure measure = *(const enum measure *)argument;
    int order = descending(second->precedence, first->precedence);

    order = order ? order
                  : descending(amounts_measured(&first->all, measure),
                               amounts_measured(&second->all, measure));
    return order ? order : descending(first->all.live, second->all.live);
}

void merge_order_sites(struct verdict *verdict)
{
    if (verdict->site_count > 1)
        qsort_r(verdict->sites, verdict->site_count, sizeof(struct merged_site *), by_importance,
                &verdict->measure);
}

static int by_held(const void *a, const void *b)
{
    return descending(((const struct process_ref *)a)->process->held,
                      ((const struct process_ref *)b)->process->held);
}

/* A rank is its largest process: the others are its launcher, its shell or its helpers. */
void merge_ranks(struct verdict *verdict)
{
    struct rank_summary *summary = &verdict->ranks;
    struct process_ref *ranks = NULL;
    struct map known = {0};
    size_t count = 0;

    for (const struct view *view = verdict->nodes; view < verdict->nodes + verdict->node_count;
         view++) {
        EACH_PROCESS (process, view->dump) {
            size_t index =
                process->rank < 0 ? SIZE_MAX : map_intern(&known, (uint64_t)process->rank, count);

            if (index == count)
                *ARRAY_PUSH(ranks, count) = (struct process_ref){*view, process};
            else if (index < count && process->held > ranks[index].process->held)
                ranks[index] = (struct process_ref){*view, process};
        }
    }
    uint64_t *values = memory_zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ranks[i].process->held;
    summary->held = spread_of(values, count);
    ARRAY_SORT(ranks, count, by_held);
    summary->by_size = ranks;
    while (summary->outlier_count < count / 2 &&
           ranks[summary->outlier_count].process->held >=
               2 * summary->held.median + verdict->principal.dump->limit.bytes / 50)
        summary->outlier_count++;
    free(values);
    map_clear(&known);
}
