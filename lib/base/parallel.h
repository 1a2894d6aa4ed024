#ifndef MALT_DUMP_BASE_PARALLEL_H
#define MALT_DUMP_BASE_PARALLEL_H

#include <stddef.h>

/* Calls back with each index below count, from a few threads if there are enough items and CPUs. */
void parallel_each(size_t count, void (*visit)(size_t index, void *context), void *context);

#endif
