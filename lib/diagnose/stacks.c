#include "lib/diagnose/stacks.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"

struct summing {
    const struct verdict *verdict;
    struct stack_sums *sums;
    struct map by_path;
    struct stack_sum rest;
};

static size_t position_of(struct summing *summing, const struct dump *dump, uint32_t stack)
{
    struct stack_sums *sums = summing->sums;
    struct call_path path;
    uint64_t key = 1;

    call_path_create(&path, dump, stack);
    for (size_t i = 0; i < path.count; i++)
        key = line_key(&path.lines[i], key);
    size_t position = path.count ? map_intern(&summing->by_path, key, sums->count) : SIZE_MAX;
    if (position == sums->count)
        ARRAY_PUSH(sums->items, sums->count)->path = path;
    else
        call_path_clear(&path);
    return position;
}

static void add_figures(uint64_t *sum, const uint64_t *more)
{
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        sum[figure] += more[figure];
}

static void add_pool(struct summing *summing, const struct dump *dump, const struct pool *pool,
                     size_t *known)
{
    const struct site *site = pool->site;
    bool is_allocation = site && site->kind != SITE_THREAD_STACK;
    uint64_t figures[FIGURE_COUNT] = {is_allocation ? site->live : 0, pool->resident.bytes,
                                      is_allocation ? site->at_peak : 0, site ? site->blocks : 0,
                                      site ? (uint64_t)fmin(pool->rate, 0x1p56) : 0};

    if (pool->stack != NO_STACK && !known[pool->stack])
        known[pool->stack] = position_of(summing, dump, (uint32_t)pool->stack) + 1;
    if (pool->stack != NO_STACK && known[pool->stack])
        add_figures(summing->sums->items[known[pool->stack] - 1].figures, figures);
    else if (pool->stack != NO_STACK || pool->kind == POOL_HEAP)
        add_figures(summing->rest.figures, figures);
}

/* A record lists only a process's largest sites. */
static void add_unlisted(struct summing *summing, const struct process *process)
{
    uint64_t live = process->live;
    uint64_t at_peak = process->peak_live;

    for (const struct site *site = process->sites; site < process->sites + process->site_count;
         site++) {
        live = excess(live, site->kind == SITE_THREAD_STACK ? 0 : site->live);
        at_peak = excess(at_peak, site->at_peak);
    }
    summing->rest.figures[FIGURE_LIVE] += live;
    summing->rest.figures[FIGURE_PEAK] += at_peak;
}

static void add_node(struct summing *summing, struct view view)
{
    const struct focus *focus = &summing->verdict->selection.focus;
    size_t *known = memory_zeroed(view.dump->stack_count, sizeof *known);
    struct account account;

    account_create(&account, view, summing->verdict->sites.wrappers);
    EACH_POOL (pool, &account) {
        if (!focus->has_rank || (pool->process && pool->process->rank == focus->rank))
            add_pool(summing, view.dump, pool, known);
    }
    EACH_HOLDER (holder, &account) {
        if (!focus->has_rank || holder->process->rank == focus->rank)
            add_unlisted(summing, holder->process);
    }
    account_clear(&account);
    free(known);
}

static uint64_t weight_of(const struct stack_sum *sum)
{
    return max(sum->figures[FIGURE_RESIDENT],
               max(sum->figures[FIGURE_LIVE], sum->figures[FIGURE_PEAK]));
}

static int by_weight(const void *a, const void *b)
{
    return descending(weight_of(a), weight_of(b));
}

static void lump_smallest(struct summing *summing, size_t max_stacks)
{
    struct stack_sums *sums = summing->sums;
    struct call_path *path = &summing->rest.path;

    ARRAY_SORT(sums->items, sums->count, by_weight);
    while (sums->count > max_stacks) {
        add_figures(summing->rest.figures, sums->items[--sums->count].figures);
        call_path_clear(&sums->items[sums->count].path);
    }
    if (weight_of(&summing->rest) == 0)
        return;
    *ARRAY_PUSH(path->lines, path->count) =
        (struct code_line){.function = "(other call stacks)", .file = ""};
    *ARRAY_PUSH(sums->items, sums->count) = summing->rest;
}

static void index_lines(struct stack_sums *sums)
{
    struct map by_line = {0};

    sums->line_indexes = memory_zeroed(sums->count, sizeof *sums->line_indexes);
    for (size_t i = 0; i < sums->count; i++) {
        const struct call_path *path = &sums->items[i].path;

        sums->line_indexes[i] = memory_zeroed(path->count, sizeof **sums->line_indexes);
        for (size_t depth = 0; depth < path->count; depth++) {
            sums->line_indexes[i][depth] =
                (uint32_t)map_intern(&by_line, line_key(&path->lines[depth], 1), sums->line_count);
            if (sums->line_indexes[i][depth] == sums->line_count)
                *ARRAY_PUSH(sums->lines, sums->line_count) = &path->lines[depth];
        }
    }
    map_clear(&by_line);
}

void stack_sums_create(struct stack_sums *sums, const struct verdict *verdict, size_t max_stacks)
{
    struct summing summing = {.verdict = verdict, .sums = sums};

    *sums = (struct stack_sums){0};
    for (size_t i = 0; i < verdict->selection.node_count; i++)
        add_node(&summing, verdict->selection.nodes[i]);
    map_clear(&summing.by_path);
    lump_smallest(&summing, max_stacks);
    index_lines(sums);
}

void stack_sums_clear(struct stack_sums *sums)
{
    for (size_t i = 0; i < sums->count; i++) {
        call_path_clear(&sums->items[i].path);
        free(sums->line_indexes[i]);
    }
    free(sums->items);
    free(sums->line_indexes);
    free(sums->lines);
}
