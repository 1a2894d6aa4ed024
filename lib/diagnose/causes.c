#include "lib/diagnose/causes.h"

#include <stdlib.h>
#include <string.h>

#include "lib/account/thresholds.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/base/text.h"
#include "lib/diagnose/runtime_heap.h"

#define EACH_FREE_POOL(pool, search)    \
    EACH_POOL (pool, (search)->account) \
        if (!(search)->is_taken[(pool) - (search)->account->pools])

static void take(struct search *search, const struct pool *pool, struct finding *finding)
{
    search->is_taken[pool - search->account->pools] = true;
    finding->bytes.bytes += pool->resident.bytes;
    finding->bytes.low += pool->resident.low;
    finding->bytes.high += pool->resident.high;
    finding->recent += pool->recent;
    finding->unfilled += pool->unfilled;
    finding->rate += pool->rate;
    if (!finding->pool || pool->resident.bytes > finding->pool->resident.bytes) {
        finding->pool = pool;
        finding->process = pool->process;
    }
}

static void take_kind(struct search *search, enum pool_kind kind, struct finding *finding)
{
    EACH_FREE_POOL(pool, search)
    {
        if (pool->kind == kind)
            take(search, pool, finding);
    }
}

typedef uint64_t weight_fn(const struct pool *pool, const void *context);

/* The row whose free pools weigh most, or NULL. */
static const struct site_row *heaviest_row(const struct search *search, weight_fn *weigh,
                                           const void *context)
{
    uint64_t *sums = memory_zeroed(search->account->pool_count, sizeof *sums);
    struct map by_label = {0};
    uint64_t most = 0;
    uint64_t label = 0;

    EACH_FREE_POOL(pool, search)
    {
        uint64_t *sum = &sums[map_intern(&by_label, pool->label, by_label.count)];

        *sum += pool->label ? weigh(pool, context) : 0;
        if (*sum > most) {
            most = *sum;
            label = pool->label;
        }
    }
    map_clear(&by_label);
    free(sums);
    return most ? site_table_find(search->sites, label) : NULL;
}

static uint64_t weigh_kind(const struct pool *pool, const void *kind)
{
    return pool->kind == *(const enum pool_kind *)kind ? pool->resident.bytes : 0;
}

static bool is_data(const struct pool *pool)
{
    return pool->kind == POOL_HEAP || pool->kind == POOL_MAPPING ||
           pool->kind == POOL_RUNTIME_HEAP || pool->kind == POOL_STATIC;
}

/* Of one process, or of all if it is NULL. A block that was being filled counts as it would be. */
static uint64_t weigh_data(const struct pool *pool, const void *process)
{
    return is_data(pool) && (!process || pool->process == process)
               ? pool->resident.bytes + pool->unfilled
               : 0;
}

static uint64_t limit_of(const struct search *search)
{
    return search->account->view.dump->limit.bytes;
}

/* How many of that size fit beside the rest, with a little to spare. */
static uint64_t count_fitting(const struct search *search, uint64_t rest, uint64_t each)
{
    return excess(limit_of(search) - limit_of(search) / NOISE_SHARE / 2, rest) / max(each, 1);
}

static void find_huge_pages(struct search *search, struct finding *finding)
{
    finding->cause = CAUSE_HUGE_PAGES;
    finding->remedy.kind = REMEDY_NO_HUGE_PAGES;
    EACH_HOLDER (holder, search->account) {
        const struct pool *fullest = NULL;

        EACH_POOL_OF (pool, holder, search->account) {
            if (pool->site && (!fullest || pool->resident.bytes > fullest->resident.bytes))
                fullest = pool;
        }
        /* A runtime writes zeros to each new object. */
        if (fullest && fullest->kind != POOL_RUNTIME_HEAP &&
            holder->process->scan.has_sparse_huge_pages)
            take(search, fullest, finding);
    }
    finding->site = finding->pool ? site_table_find(search->sites, finding->pool->label) : NULL;
}

static void find_runtime_heap(struct search *search, struct finding *finding)
{
    finding->cause = CAUSE_RUNTIME_HEAP;
    finding->site = heaviest_row(search, weigh_kind, &(enum pool_kind){POOL_RUNTIME_HEAP});
    EACH_POOL (pool, search->account) {
        if (finding->site && pool->label == finding->site->label && !finding->runtime)
            finding->runtime = runtime_of_heap(&finding->site->path, pool);
    }
    if (!finding->runtime || !heap_explain_full_limit(finding, search->account))
        return;
    take_kind(search, POOL_RUNTIME_HEAP, finding);
    if (finding->runtime->collects_as_it_grows && finding->heap.setting.is_default &&
        finding->pool && finding->pool->shape == SHAPE_RISING && !search->rises_with_input &&
        /* Julia lets its heap double between collections, so a short rise may be garbage. */
        (!finding->runtime->is_hint || finding->pool->rising_s >= LEAK_SECONDS)) {
        finding->cause = CAUSE_GROWTH;
        finding->span_s = finding->pool->rising_s;
    }
}

static bool is_of_ended_threads(const struct pool *pool)
{
    return pool->kind == POOL_STACKS && pool->site &&
           pool->site->blocks > 2 * (uint64_t)pool->process->threads;
}

static uint64_t weigh_growth(const struct pool *pool, const void *dump)
{
    bool is_of_requests = ((const struct dump *)dump)->trigger == TRIGGER_ALLOCATION_FAILURE;

    if (pool->shape != SHAPE_RISING || !(is_data(pool) || is_of_ended_threads(pool)))
        return 0;
    return is_of_requests ? pool->requested : pool->resident.bytes;
}

static void find_growth(struct search *search, struct finding *finding)
{
    const struct dump *dump = search->account->view.dump;
    const struct pool *largest = NULL;
    const struct process *last = NULL;
    uint64_t in_largest = 0;

    finding->cause = CAUSE_GROWTH;
    finding->site = search->rises_with_input ? NULL : heaviest_row(search, weigh_growth, dump);
    if (!finding->site)
        return;
    EACH_FREE_POOL(pool, search)
    {
        if (!weigh_growth(pool, dump))
            continue;
        take(search, pool, finding);
        if (pool->label != finding->site->label)
            continue;
        finding->count += pool->process != last;
        last = pool->process;
        largest = !largest || pool->resident.bytes > largest->resident.bytes ? pool : largest;
    }
    if (!largest)
        return;
    EACH_POOL (pool, search->account) {
        in_largest += pool->label == largest->label && pool->process == largest->process
                          ? pool->resident.bytes
                          : 0;
    }
    /* The other ranks' share of that line may be start-up, or noise. */
    if (in_largest >=
        finding->site->here.resident.bytes - finding->site->here.resident.bytes / CLOSE_SHARE)
        finding->count = 1;
    finding->pool = largest;
    finding->process = largest->process;
    finding->span_s = largest->rising_s;
    finding->remedy.kind = is_of_ended_threads(largest) ? REMEDY_JOIN_THREADS : REMEDY_FREE_BLOCKS;
}

static bool could_be_on_disk(const struct shared_file *file)
{
    return file && file->path && file->path[0] && !text_ends_with(file->path, " (deleted)") &&
           !text_starts_with(file->path, "/SYSV") && !text_starts_with(file->path, "/dev/zero");
}

static void find_shared_memory(struct search *search, struct finding *finding)
{
    const struct shared_file *named = search->account->view.dump->shared_file_count
                                          ? search->account->view.dump->shared_files
                                          : NULL;

    finding->cause = CAUSE_SHARED_MEMORY;
    finding->site = heaviest_row(search, weigh_kind, &(enum pool_kind){POOL_SHARED});
    take_kind(search, POOL_SHARED, finding);
    if (finding->site && finding->site->here.resident.bytes < finding->bytes.bytes / NOTABLE_SHARE)
        finding->site = NULL;
    if (could_be_on_disk(named) || (!named && !finding->site))
        finding->remedy.kind = REMEDY_FILES_ON_DISK;
    else if (finding->site && finding->site->here.blocks > 1)
        finding->remedy.kind = REMEDY_FEWER_SEGMENTS;
}

static void find_fork_copy(struct search *search, struct finding *finding)
{
    uint64_t held = 0;

    finding->cause = CAUSE_FORK_COPY;
    take_kind(search, POOL_COPIED, finding);
    if (!finding->process)
        return;
    EACH_HOLDER (holder, search->account) {
        const struct process *process = holder->process;

        if (process->pid == finding->process->parent)
            finding->site = heaviest_row(search, weigh_data, process);
        if (process->forked && process->parent == finding->process->parent) {
            finding->count++;
            finding->each = max(finding->each, max(process->memory.anonymous, holder->held));
            held += holder->held;
        }
    }
    finding->whole = search->account->total - held + finding->count * finding->each;

    uint64_t fitting = count_fitting(search, search->account->total - held, finding->each);

    finding->remedy = (struct remedy){REMEDY_WORKERS, fitting < finding->count ? fitting : 0};
}

/* Freed memory stays where live blocks lie in between: those that came as it was piling up. */
static uint64_t weigh_pins(const struct pool *pool, const void *process)
{
    const struct site *site = pool->site;

    if (pool->process != process || pool->kind != POOL_HEAP || !site || site->blocks < 2)
        return 0;
    return pool->recent > 0 || site->allocations > 2 * site->blocks ? site->blocks : 0;
}

static enum remedy_kind remedy_for_allocator(const struct process *process)
{
    const char *name = process->allocator ? process->allocator : "";

    if (text_starts_with(name, "libc"))
        return process->threads > 1 ? REMEDY_FEWER_ARENAS : REMEDY_MMAP_THRESHOLD;
    if (text_starts_with(name, "libjemalloc"))
        return REMEDY_JEMALLOC_DECAY;
    return text_starts_with(name, "libtcmalloc") ? REMEDY_TCMALLOC_DECOMMIT : REMEDY_RELEASE_SOONER;
}

static void find_retention(struct search *search, struct finding *finding)
{
    finding->cause = CAUSE_ALLOCATOR_RETENTION;
    take_kind(search, POOL_SLACK, finding);
    if (!finding->process)
        return;
    finding->remedy.kind = remedy_for_allocator(finding->process);
    finding->site = heaviest_row(search, weigh_pins, finding->process);
}

static void find_thread_stacks(struct search *search, struct finding *finding)
{
    uint64_t in_process = 0;

    finding->cause = CAUSE_THREAD_STACKS;
    finding->site = heaviest_row(search, weigh_kind, &(enum pool_kind){POOL_STACKS});
    take_kind(search, POOL_STACKS, finding);
    if (!finding->process)
        return;
    EACH_POOL (pool, search->account) {
        in_process += pool->kind == POOL_STACKS && pool->process == finding->process
                          ? pool->resident.bytes
                          : 0;
    }
    finding->count = is_of_ended_threads(finding->pool) ? finding->pool->site->blocks
                                                        : max(finding->process->threads, 1);
    finding->each = in_process / finding->count;
    if (is_of_ended_threads(finding->pool))
        finding->remedy.kind = REMEDY_JOIN_THREADS;
    else if (finding->count >= MIN_STEPS)
        finding->remedy = (struct remedy){
            REMEDY_THREADS, finding->count / GUESS_FACTOR}; /* they may not be full yet */
    else
        finding->remedy.kind = REMEDY_SMALLER_LOCALS;
}

static void find_dirty_cache(struct search *search, struct finding *finding)
{
    finding->cause = CAUSE_DIRTY_CACHE;
    finding->remedy.kind = REMEDY_SYNC_FILES;
    take_kind(search, POOL_DIRTY, finding);
}

/* Ranks that are filling equal arrays are not equally far when the kill comes. */
static bool requested_alike(const struct rank_summary *ranks, const struct process_ref *outlier)
{
    size_t alike = 0;

    for (size_t i = 0; i < ranks->held.count; i++)
        alike += ranks->by_size[i].process->live >=
                 outlier->process->live - outlier->process->live / CLOSE_SHARE;
    return outlier->process->live >= outlier->held / 2 && 2 * alike > ranks->held.count;
}

struct outlier {
    const struct search *search;
    const struct process *process;
};

static uint64_t weigh_difference(const struct pool *pool, const void *context)
{
    const struct outlier *outlier = context;
    const struct site_table *sites = outlier->search->sites;
    const struct site_row *row =
        pool->process == outlier->process ? site_table_find(sites, pool->label) : NULL;

    /* A site that most ranks lack has a median of nothing. */
    return row ? excess(weigh_data(pool, NULL), 2 * row->per_process.count > sites->ranks.held.count
                                                    ? row->per_process.median
                                                    : 0)
               : 0;
}

static void find_imbalance(struct search *search, struct finding *finding)
{
    const struct rank_summary *ranks = &search->sites->ranks;
    const struct process_ref *outlier = ranks->by_size;
    uint64_t data = 0;

    while (outlier < ranks->by_size + ranks->outlier_count &&
           outlier->view.dump != search->account->view.dump)
        outlier++;
    if (outlier == ranks->by_size + ranks->outlier_count || requested_alike(ranks, outlier))
        return;
    EACH_FREE_POOL(pool, search)
    {
        data += pool->process == outlier->process ? pool->resident.bytes : 0;
    }
    /* An earlier cause may have taken what makes it differ. */
    if (data < OUTLIER_FACTOR * ranks->held.median)
        return;
    *finding = (struct finding){CAUSE_IMBALANCE,
                                {REMEDY_BALANCE_RANKS},
                                .each = outlier->held,
                                .site = heaviest_row(search, weigh_difference,
                                                     &(struct outlier){search, outlier->process})};
    EACH_FREE_POOL(pool, search)
    {
        if (pool->process == outlier->process)
            take(search, pool, finding);
    }
    finding->bytes =
        (struct amount){data - ranks->held.median, excess(finding->bytes.low, ranks->held.median),
                        excess(finding->bytes.high, ranks->held.median)};
}

static uint64_t requested_at(const struct search *search, const struct holder *holder,
                             const struct site_row *row)
{
    uint64_t bytes = 0;

    EACH_POOL_OF (pool, holder, search->account) {
        bytes += pool->label == row->label ? weigh_data(pool, NULL) : 0;
    }
    return bytes;
}

static uint64_t size_to_be(const struct search *search, const struct holder *holder)
{
    uint64_t bytes = holder->held + holder->process->memory.page_tables + holder->process->own;

    EACH_POOL_OF (pool, holder, search->account) {
        bytes += pool->unfilled;
    }
    return bytes;
}

/* The processes that hold about the same at one row. */
struct peers {
    uint64_t at_row; /* the most that one has there */
    uint64_t count, each, held;
    uint64_t to_be; /* the sum of their sizes, with what they were filling */
    bool are_tasks;
    bool has_settled; /* one of the largest has stopped growing, and so shows their size */
    bool are_rising;
};

static bool is_peer(const struct search *search, const struct holder *holder,
                    const struct site_row *row, const struct peers *peers)
{
    return requested_at(search, holder, row) >= peers->at_row / 2;
}

static struct peers find_peers(const struct search *search, const struct site_row *row)
{
    struct peers peers = {.are_tasks = true};
    struct map ranks = {0};

    EACH_HOLDER (holder, search->account) {
        peers.at_row = max(peers.at_row, requested_at(search, holder, row));
    }
    EACH_HOLDER (holder, search->account) {
        uint64_t unsettled = 0;

        if (!is_peer(search, holder, row, &peers))
            continue;
        map_intern(&ranks, (uint64_t)holder->process->rank, 0);
        peers.count++;
        EACH_POOL_OF (pool, holder, search->account) {
            unsettled += pool->unfilled + pool->recent;
            peers.are_rising |= pool->shape == SHAPE_RISING && pool->label == row->label;
        }
        peers.has_settled |=
            unsettled < holder->held / NOISE_SHARE &&
            requested_at(search, holder, row) >= peers.at_row - peers.at_row / NOISE_SHARE;
        peers.to_be += size_to_be(search, holder);
        peers.each = max(peers.each, size_to_be(search, holder));
        peers.held += holder->held + holder->process->memory.page_tables + holder->process->own;
        peers.are_tasks &= holder->process->rank >= 0 && ranks.count == peers.count;
    }
    map_clear(&ranks);
    return peers;
}

static bool is_sized_by_node(const struct record *record, uint64_t workers)
{
    return record->job.cpus && workers >= max(2 * (uint64_t)record->job.cpus, MIN_STEPS) &&
           workers >= record->machine.cpus &&
           workers <= record->machine.cpus + record->machine.cpus / CLOSE_SHARE + 1;
}

static void choose_fewer(const struct record *record, const struct peers *peers, uint64_t fitting,
                         struct finding *finding)
{
    const struct job *job = &record->job;

    if (!peers->are_tasks && is_sized_by_node(record, peers->count) && fitting >= job->cpus) {
        finding->cause = CAUSE_RUNTIME_HEAP;
        finding->remedy = (struct remedy){REMEDY_WORKER_PER_CPU, job->cpus};
    } else if (!peers->are_tasks) {
        finding->remedy = (struct remedy){REMEDY_WORKERS, fitting};
    } else {
        /* With memory by the CPU, fewer tasks on a node get less of it. */
        finding->remedy = (struct remedy){job->scheduler == SCHEDULER_SLURM &&
                                                  job->request_form <= REQUEST_PER_NODE
                                              ? REMEDY_TASKS_PER_NODE
                                              : REMEDY_NONE,
                                          fitting};
    }
}

static void find_replicated(struct search *search, struct finding *finding)
{
    const struct record *record = search->account->view.record;
    const struct site_row *row = heaviest_row(search, weigh_data, NULL);
    struct peers peers = row ? find_peers(search, row) : (struct peers){0};
    /* Some tasks may not have got that far yet. */
    uint64_t count = max(peers.count, peers.are_tasks ? record->job.local_tasks : 0);
    uint64_t rest = excess(search->account->total, peers.held);
    uint64_t fitting =
        min(count_fitting(search, rest, peers.each),
            peers.are_rising && !peers.has_settled ? count / GUESS_FACTOR : excess(count, 1));

    /* Beside an outlier the others did fit, and fewer of them might not make room for it. */
    if (peers.count < 2 || fitting == 0 ||
        peers.each >= OUTLIER_FACTOR * (peers.to_be - peers.each) / (peers.count - 1))
        return;
    *finding = (struct finding){CAUSE_REPLICATED,
                                .site = row,
                                .count = count,
                                .each = peers.each,
                                .is_growing = !peers.has_settled,
                                .whole = rest + count * peers.each};
    EACH_HOLDER (holder, search->account) {
        if (!is_peer(search, holder, row, &peers))
            continue;
        EACH_POOL_OF (pool, holder, search->account) {
            if (!search->is_taken[pool - search->account->pools] && is_data(pool))
                take(search, pool, finding);
        }
    }
    /* One has to stay. */
    finding->bytes = (struct amount){scaled(finding->bytes.bytes, count - 1, count),
                                     scaled(finding->bytes.low, count - 1, count),
                                     scaled(finding->bytes.high, count - 1, count)};
    choose_fewer(record, &peers, fitting, finding);
}

static void find_unexplained(struct search *search, struct finding *finding)
{
    finding->cause = CAUSE_UNEXPLAINED;
    take_kind(search, POOL_UNKNOWN, finding);
}

static uint64_t weigh_burst(const struct pool *pool, const void *unused)
{
    return pool->shape == SHAPE_BURST ? weigh_data(pool, unused) : 0;
}

/* The plain cause: the data do not fit. It is a spike if they did until a moment ago. */
static void find_too_small(struct search *search, struct finding *finding)
{
    const struct account *account = search->account;
    const struct burst *burst = &account->course.burst;
    const struct site_row *in_burst =
        burst->exists ? heaviest_row(search, weigh_burst, NULL) : NULL;
    bool is_spike = in_burst && in_burst->here.in_burst >=
                                    excess(account->total, burst->baseline) / CLOSE_SHARE;

    finding->cause = is_spike ? CAUSE_SPIKE : CAUSE_TOO_SMALL;
    finding->site = is_spike ? in_burst : heaviest_row(search, weigh_data, NULL);
    EACH_FREE_POOL(pool, search)
    {
        if (!is_data(pool))
            continue;
        take(search, pool, finding);
        if (finding->site && pool->label == finding->site->label &&
            (pool->shape == SHAPE_STEPPING || pool->shape == SHAPE_RISING))
            finding->count =
                max(finding->count, pool->resident.bytes > finding->site->here.resident.bytes / 2 &&
                                            pool->site->blocks >= MIN_STEPS
                                        ? pool->site->blocks
                                        : 0);
    }
}

/* The most that the job was seen to want: the rest of the blocks that it was filling, or a byte if
 * they seem full. It is 0 if there were none, and has no bound if anything was coming in step by
 * step. */
static uint64_t still_wanted(const struct account *account)
{
    uint64_t bytes = 0;

    EACH_POOL (pool, account) {
        if (pool->shape == SHAPE_RISING || pool->shape == SHAPE_STEPPING ||
            (!is_data(pool) && pool->recent > account->total / NOISE_SHARE))
            return UINT64_MAX;
        if (is_data(pool) && pool->is_filling)
            bytes += max(excess(pool->requested, pool->resident.bytes), pool->recent > 0);
    }
    return bytes;
}

struct finding find_own_share(const struct account *account, const struct finding *leading)
{
    uint64_t ours = account->by_kind[POOL_OURS];
    /* If another cause was still gaining, the blocks say nothing of how much was to come. */
    bool is_settled = leading && (leading->cause == CAUSE_TOO_SMALL ||
                                  leading->recent <= account->total / NOISE_SHARE);
    uint64_t wanted = is_settled ? still_wanted(account) : 0;
    struct finding finding = {CAUSE_OWN_SHARE,
                              {REMEDY_UNWATCHED},
                              {ours, ours, ours},
                              .suffices = wanted > 0 && wanted <= ours};

    if (!account->view.dump->hit_limit || !(finding.suffices || ours >= account->total / OWN_SHARE))
        return (struct finding){0};
    finding.unfilled = finding.suffices ? wanted : 0;
    EACH_HOLDER (holder, account) {
        finding.count += holder->process->has_ledger;
    }
    return finding;
}

cause_fn *const causes_of_use[] = {find_huge_pages,
                                   find_runtime_heap,
                                   find_growth,
                                   find_shared_memory,
                                   find_fork_copy,
                                   find_retention,
                                   find_thread_stacks,
                                   find_dirty_cache,
                                   find_imbalance,
                                   find_replicated,
                                   find_unexplained,
                                   find_too_small,
                                   NULL};
