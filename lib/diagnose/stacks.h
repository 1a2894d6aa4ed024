/* A verdict's memory by whole call stack, where its sites go by their innermost lines: for flame
 * graphs and for other viewers. Each figure adds up to the total of all processes. */
#ifndef MALT_DUMP_DIAGNOSE_STACKS_H
#define MALT_DUMP_DIAGNOSE_STACKS_H

#include "lib/diagnose/verdict.h"

enum stack_figure {
    FIGURE_LIVE,
    FIGURE_RESIDENT,
    FIGURE_PEAK,
    FIGURE_BLOCKS,
    FIGURE_GROWTH,
    FIGURE_COUNT
};

struct stack_sum {
    struct call_path path; /* never empty */
    uint64_t figures[FIGURE_COUNT];
};

struct stack_sums {
    struct stack_sum *items; /* largest first */
    size_t count;
    /* Their distinct lines, and each stack's as indexes of those. */
    const struct code_line **lines;
    size_t line_count;
    uint32_t **line_indexes;
};

/* Past max_stacks, the smallest are lumped together. */
void stack_sums_create(struct stack_sums *sums, const struct verdict *verdict, size_t max_stacks);
void stack_sums_clear(struct stack_sums *sums);

#endif
