/* A table of address ranges that do not overlap. They are sorted from high addresses to low, the
 * order in which the kernel hands them out, so that most are added at the end. */
#ifndef MALT_DUMP_AGENT_PROCESS_RANGES_H
#define MALT_DUMP_AGENT_PROCESS_RANGES_H

#include "agent/process/table.h"

struct range {
    uintptr_t start, end;
    uint32_t block, flags; /* for the table's owner to use */
};

/* Needs no guard. */
static inline bool ranges_exist(const struct table *ranges)
{
    return __atomic_load_n(&ranges->count, __ATOMIC_RELAXED) > 0;
}

/* Does nothing to a table that is open. */
bool ranges_open(struct table *ranges, uint32_t capacity);

/* The highest range that overlaps [start, end), or NULL. Valid until the table changes. */
struct range *ranges_find(const struct table *ranges, uintptr_t start, uintptr_t end);

/* No range may overlap the new one. False if there is no room. */
bool ranges_add(struct table *ranges, struct range range);
void ranges_remove(struct table *ranges, struct range *range);

#endif
