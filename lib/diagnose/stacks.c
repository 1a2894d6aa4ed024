#include "lib/diagnose/stacks.h"

#include <stdlib.h>

#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/diagnose/diagnose_private.h"

struct summing {
    const struct verdict *verdict;
    struct stack_sums *sums;
    struct map by_path;
    struct stack_sum rest;
};

const char *line_function(const struct code_line *line, struct phrase *buffer)
{
    if (line->function[0])
        return line->function;
    *buffer = line_phrase(line);
    return buffer->text;
}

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

static void add_process(struct summing *summing, const struct view *view,
                        const struct process *process, size_t *known)
{
    uint64_t listed[FIGURE_COUNT] = {0};

    for (const struct site *site = process->sites; site < process->sites + process->site_count;
         site++) {
        uint64_t figures[FIGURE_COUNT] = {
            site->live, site->resident, site->at_peak, site->blocks,
            (uint64_t)merge_amounts(summing->verdict, view, process, site).rate};

        if (!known[site->stack])
            known[site->stack] = position_of(summing, view->dump, site->stack) + 1;
        add_figures(known[site->stack] ? summing->sums->items[known[site->stack] - 1].figures
                                       : summing->rest.figures,
                    figures);
        add_figures(listed, figures);
    }
    /* A record lists only a process's largest sites. */
    summing->rest.figures[FIGURE_LIVE] += excess(process->live, listed[FIGURE_LIVE]);
    summing->rest.figures[FIGURE_PEAK] += excess(process->peak_live, listed[FIGURE_PEAK]);
    summing->rest.figures[FIGURE_RESIDENT] +=
        excess(process->parts.heap + process->parts.mappings, listed[FIGURE_RESIDENT]);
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
    for (const struct view *view = verdict->nodes; view < verdict->nodes + verdict->node_count;
         view++) {
        size_t *known = memory_zeroed(view->dump->stack_count, sizeof *known);

        EACH_PROCESS (process, view->dump) {
            if (!verdict->focus.has_rank || process->rank == verdict->focus.rank)
                add_process(&summing, view, process, known);
        }
        free(known);
    }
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
