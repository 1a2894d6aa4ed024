/* Allocation for the malt-dump command, which has nothing better to do without memory than to say
 * so and exit. Not for the plugin or the agent, which live in other programs' processes. */
#ifndef MALT_DUMP_BASE_MEMORY_H
#define MALT_DUMP_BASE_MEMORY_H

#include <stddef.h>

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
char *memory_string(const char *text) __attribute__((returns_nonnull, malloc));
void *memory_copy(const void *bytes, size_t size) __attribute__((returns_nonnull, malloc));

/* realloc: what it adds is not zeroed. */
void *memory_resized(void *memory, size_t size) __attribute__((returns_nonnull));

/* Makes room for one more zeroed item in an array that only this function has grown. */
void *memory_extend(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* Appends a zeroed item to such an array, and gives its address. */
#define ARRAY_PUSH(items, count) \
    ((items) = memory_extend((items), (count), sizeof *(items)), &(items)[(count)++])

/* qsort, for arrays that may be empty and NULL. */
void memory_sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *));

#define ARRAY_SORT(items, count, order) memory_sort((items), (count), sizeof *(items), (order))

#endif
