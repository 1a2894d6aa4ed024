#include "lib/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("malt-dump: out of memory\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

char *memory_string(const char *text)
{
    return checked(strdup(text));
}

void *memory_copy(const void *bytes, size_t size)
{
    return memcpy(checked(malloc(size ? size : 1)), bytes, size);
}

void *memory_resized(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

void *memory_extend(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        items = checked(realloc(items, (count ? 2 * count : 1) * size));
    memset((char *)items + count * size, 0, size);
    return items;
}

void memory_sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, order);
}
