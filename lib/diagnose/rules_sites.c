/* Causes that lie in what the program allocated. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/diagnose/diagnose_private.h"

#define EACH_SITE(site, verdict)                                     \
    for (struct merged_site **slot = (verdict)->sites, *site = NULL; \
         slot < (verdict)->sites + (verdict)->site_count && ((site) = *slot, true); slot++)

#define LONGEST_LOADING_S 1800.0

#define WHERE(site) (call_path_phrase_to_application(&(site)->path).text)

static bool is_burst_site(const struct verdict *verdict, const struct merged_site *site)
{
    return verdict->burst.exists && site->here.burst >= site->here.gain / 2;
}

static bool is_growing(const struct verdict *verdict, const struct merged_site *site)
{
    return site->here.gain > 0 && site->here.growing >= site->here.resident / 2 &&
           !is_burst_site(verdict, site);
}

static uint64_t growing_bytes(const struct verdict *verdict)
{
    uint64_t bytes = 0;

    EACH_SITE (site, verdict) {
        bytes += is_growing(verdict, site) ? site->here.gain : 0;
    }
    return bytes;
}

/* What the program had asked for, at the sites that it had begun to fill. */
static uint64_t requested_but_not_yet_touched(const struct verdict *verdict, bool counts_untouched)
{
    uint64_t bytes = 0;

    EACH_SITE (site, verdict) {
        bool is_begun = site->here.resident > site->here.live / 16;

        if (is_begun || (counts_untouched && site->here.live < 4 * verdict->parts_total))
            bytes += excess(site->here.live, site->here.resident);
    }
    return bytes;
}

static uint64_t with_margin(uint64_t bytes)
{
    return bytes + bytes / 16;
}

/* Early in a job, nothing tells input that is being loaded from a leak. */
static void advise_for_loading(const struct verdict *verdict, uint64_t needed_by_leak,
                               struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    uint64_t guess = max(2 * dump->used,
                         with_margin(dump->used + requested_but_not_yet_touched(verdict, false)));

    if (dump->time_s > LONGEST_LOADING_S || guess >= needed_by_leak ||
        !advice_fits_node(verdict, guess))
        return;
    ADVISE(cause, "if that is data of a fixed size being loaded, ");
    advise_request(verdict, guess, GUESS, cause);
    ADVISE(cause, ". If not, ");
}

static void advise_for_growth(const struct verdict *verdict, double rate, struct cause *cause)
{
    const struct job *job = &verdict->principal.record->job;
    const struct dump *dump = verdict->principal.dump;
    double left_s = job->ends_at - job->started_at - dump->time_s;

    if (job->ends_at <= 0 || left_s <= 0) {
        bool is_fast = rate >= 10 * (double)MIB;

        advise_for_loading(verdict, UINT64_MAX, cause);
        ADVISE(
            cause,
            "find out why that line's memory is not freed; unfixed, each further %s takes %s more",
            is_fast ? "second" : "hour",
            BYTES((uint64_t)fmin(rate * (is_fast ? 1 : 3600), 0x1p62)));
        return;
    }
    uint64_t needed = dump->used + (uint64_t)fmin(rate * left_s * 1.1, 0x1p62);
    advise_for_loading(verdict, needed, cause);
    ADVISE(cause, "to reach the %s time limit unfixed, ", figure_duration(job->time_limit_s).text);
    advise_request(verdict, needed, ENOUGH, cause);
}

/* A large block that was the first of its line, and was being filled when the end came. */
static void mention_last_request(const struct verdict *verdict, struct cause *cause)
{
    EACH_SITE (site, verdict) {
        const struct amounts *here = &site->here;

        if (here->late >= here->live && here->allocations <= here->blocks && here->blocks <= 2 &&
            is_share(verdict, here->resident, 15)) {
            SAY(cause, " At the very end, %s requested %s more.", WHERE(site), BYTES(here->live));
            return;
        }
    }
}

bool rule_growth(const struct verdict *verdict, struct cause *cause)
{
    uint64_t gain = growing_bytes(verdict);
    size_t processes = 0;
    double rate = 0;

    EACH_SITE (site, verdict) {
        if (!is_growing(verdict, site))
            continue;
        rate += site->here.rate;
        if (!cause->site || site->here.gain > cause->site->here.gain)
            cause->site = site;
    }
    if (!cause->site || !is_share(verdict, gain, 4))
        return false;
    for (size_t i = 0; i < cause->site->holding_count; i++)
        processes += cause->site->holdings[i].is_here;

    cause->kind = "growth";
    cause->weight = 6 * (double)gain;
    SAY(cause, "steady growth of about %s at %s", figure_rate(cause->site->here.rate).text,
        WHERE(cause->site));
    if (processes > 1)
        SAY(cause, ", summed over %zu processes", processes);
    SAY(cause, ". While that goes on, more memory would only delay this.");
    if (!verdict->burst.exists)
        mention_last_request(verdict, cause);
    advise_for_growth(verdict, rate, cause);
    return true;
}

/* A job that is killed has not shown all that it was going to ask for. */
static void advise_enough_for_requests(const struct verdict *verdict, struct cause *cause)
{
    uint64_t used = verdict->principal.dump->used;
    uint64_t begun = used + requested_but_not_yet_touched(verdict, false);
    uint64_t all = used + requested_but_not_yet_touched(verdict, true);

    if (all > with_margin(begun) && advice_fits_node(verdict, with_margin(all))) {
        advise_request(verdict, with_margin(all), ENOUGH, cause);
        ADVISE(cause, ", which holds all that it had requested so far");
    } else {
        advise_request(verdict, with_margin(begun), AT_LEAST, cause);
        if (advice_fits_node(verdict, with_margin(begun)))
            ADVISE(cause, " (a lower bound: it may have had more to allocate)");
    }
}

bool rule_spike(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    uint64_t size = excess(dump->used, verdict->burst.baseline);

    EACH_SITE (site, verdict) {
        if (site->here.burst >= size / 4 &&
            (!cause->site || site->here.burst > cause->site->here.burst))
            cause->site = site;
    }
    if (!verdict->burst.exists)
        return false;
    cause->kind = "spike";
    /* With no site to it, it only says when. A rule that says what comes first. */
    cause->weight = cause->site ? 8 * (double)size : (double)size / 4;
    SAY(cause, "a burst. Use was steady at %s, then rose by %s within %s",
        BYTES(verdict->burst.baseline), BYTES(size),
        figure_duration(fmax(verdict->burst.lasted_s, 0.01)).text);
    if (cause->site)
        SAY(cause, ", at %s", WHERE(cause->site));
    SAY(cause, verdict->principal.record->job.scheduler == SCHEDULER_SLURM
                   ? ". sacct looks only now and then, and may show less."
                   : ".");
    advise_enough_for_requests(verdict, cause);
    return true;
}

static struct merged_site *site_that_differs(const struct verdict *verdict,
                                             const struct process *outlier)
{
    struct merged_site *found = NULL;
    uint64_t largest = 0;

    EACH_SITE (site, verdict) {
        /* A site that most ranks lack has a median of nothing. */
        uint64_t usual =
            2 * site->per_process.count > verdict->ranks.held.count ? site->per_process.median : 0;

        for (size_t i = 0; i < site->holding_count; i++) {
            if (site->holdings[i].process == outlier &&
                excess(site->holdings[i].resident, usual) > largest) {
                largest = excess(site->holdings[i].resident, usual);
                found = site;
            }
        }
    }
    return found;
}

/* Ranks that are filling equal arrays are not equally far when the kill comes. */
static bool requested_alike(const struct verdict *verdict, const struct process *outlier)
{
    size_t alike = 0;

    for (size_t i = 0; i < verdict->ranks.held.count; i++)
        alike += verdict->ranks.by_size[i].process->live >= outlier->live / 3 * 2;
    return outlier->live >= outlier->held / 2 && 2 * alike > verdict->ranks.held.count;
}

/* On the principal node, or NULL. */
static const struct process_ref *find_outlier(const struct verdict *verdict)
{
    const struct rank_summary *ranks = &verdict->ranks;
    const struct process_ref *outlier = ranks->by_size;

    while (outlier < ranks->by_size + ranks->outlier_count &&
           outlier->view.dump != verdict->principal.dump)
        outlier++;
    if (outlier == ranks->by_size + ranks->outlier_count ||
        requested_alike(verdict, outlier->process) ||
        !is_share(verdict, outlier->process->held - ranks->held.median, 15))
        return NULL;
    return outlier;
}

bool rule_imbalance(const struct verdict *verdict, struct cause *cause)
{
    const struct rank_summary *ranks = &verdict->ranks;
    const struct process_ref *outlier = find_outlier(verdict);

    if (!outlier)
        return false;
    cause->kind = "imbalance";
    cause->weight = 9 * (double)(outlier->process->held - ranks->held.median);
    cause->site = site_that_differs(verdict, outlier->process);
    SAY(cause, "imbalance. Rank %d held %s, while the median of %zu ranks was %s.",
        (int)outlier->process->rank, BYTES(outlier->process->held), ranks->held.count,
        BYTES(ranks->held.median));
    if (cause->site)
        SAY(cause, " The difference is at %s.", WHERE(cause->site));
    ADVISE(cause, "spread that rank's work more evenly, or ");
    advise_enough_for_requests(verdict, cause);
    return true;
}

/* How many processes on this node requested about the same there, and how much that is. */
static size_t count_copies(const struct merged_site *site, uint64_t *each)
{
    uint64_t *sizes = memory_zeroed(site->holding_count, sizeof *sizes);
    size_t count = 0;
    size_t copies = 0;

    for (size_t i = 0; i < site->holding_count; i++)
        if (site->holdings[i].is_here)
            sizes[count++] = site->holdings[i].live;
    *each = spread_of(sizes, count).most;
    for (size_t i = 0; i < count; i++)
        copies += sizes[i] >= *each - *each / 6;
    free(sizes);
    return 2 * copies > count ? copies : 0;
}

bool rule_replicated(const struct verdict *verdict, struct cause *cause)
{
    const struct job *job = &verdict->principal.record->job;
    const struct dump *dump = verdict->principal.dump;
    uint64_t each = 0;
    size_t copies = 0;

    EACH_SITE (site, verdict) {
        if (!cause->site || site->here.resident > cause->site->here.resident)
            cause->site = site;
    }
    if (cause->site && !is_growing(verdict, cause->site) &&
        is_share(verdict, cause->site->here.resident, 40))
        copies = count_copies(cause->site, &each);
    /* With an outlier, the copies did fit, and fewer of them would not hold it. */
    if (copies < 2 || each >= dump->limit.bytes || find_outlier(verdict))
        return false;

    /* Some ranks may not have got that far yet. */
    size_t ranks = max(copies, cause->site->holdings[0].process->rank >= 0 ? job->local_tasks : 0);
    uint64_t rest = excess(dump->used, cause->site->here.resident);
    uint64_t fitting = dump->limit.bytes / with_margin(each + rest / ranks);
    if (fitting == 0)
        return false;
    cause->kind = "replicated";
    /* If a burst came on top of them, they had fitted until then. */
    bool had_fitted =
        verdict->burst.exists && cause->site->here.burst < cause->site->here.resident / 8;
    cause->weight = (had_fitted ? 1.1 : 9) * (double)cause->site->here.resident;
    SAY(cause,
        "%zu processes on this node each requested %s at %s. None is too large alone, but only "
        "%llu fit in the limit.",
        copies, BYTES(each), WHERE(cause->site), (unsigned long long)fitting);
    advise_request(verdict,
                   with_margin(max(each * ranks + rest,
                                   dump->used + requested_but_not_yet_touched(verdict, false))),
                   AT_LEAST, cause);
    if (job->scheduler == SCHEDULER_SLURM && job->request_form == REQUEST_PER_NODE)
        ADVISE(cause, ", or use more nodes with --ntasks-per-node=%llu",
               (unsigned long long)fitting);
    ADVISE(cause, "; if the copies are the same, one in shared memory would do");
    return true;
}

static void name_static_data(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    const struct process *largest = NULL;

    EACH_PROCESS (process, dump) {
        if (process->static_frame != NO_FRAME &&
            (!largest || process->parts.statics > largest->parts.statics))
            largest = process;
    }
    SAY(cause, " %s of it is static data", BYTES(verdict->parts[PART_STATIC]));
    const struct frame *frame = largest ? &dump->frames[largest->static_frame] : NULL;
    if (frame && frame->place_count && frame->places[0].function && frame->places[0].function[0])
        SAY(cause, ", such as the variable or common block %.80s", frame->places[0].function);
    if (frame && frame->module != NO_MODULE)
        SAY(cause, " in %.80s", path_base(dump->modules[frame->module].path));
    SAY(cause, ".");
}

bool rule_too_small(const struct verdict *verdict, struct cause *cause)
{
    const uint64_t *parts = verdict->parts;
    uint64_t touched = parts[PART_HEAP] + parts[PART_MAPPINGS] + parts[PART_STATIC];
    uint64_t growing = growing_bytes(verdict);
    uint64_t requested = touched + requested_but_not_yet_touched(verdict, true);
    uint64_t overhead = parts[PART_COPIED] + parts[PART_RETAINED] + parts[PART_STACKS];

    /* Beside a leak, or much that was never asked for, constant data is no cause: it fitted. */
    if (!is_share(verdict, touched, 45) || is_share(verdict, growing, 4) ||
        (is_share(verdict, overhead, 35) && !is_share(verdict, requested, 65)))
        return false;
    cause->kind = "too-small";
    cause->weight = (double)touched;
    SAY(cause,
        "the request is too small for the program's data. It had requested about %s, and touched "
        "%s of that.",
        BYTES(requested), BYTES(touched));
    if (is_share(verdict, parts[PART_STATIC], 20))
        name_static_data(verdict, cause);
    advise_enough_for_requests(verdict, cause);
    return true;
}
