#include "agent/region.h"

#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/kernel.h"
#include "lib/base/number.h"

void *region_map(size_t size, int fd, off_t offset)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *base = kernel_mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

    if (base == MAP_FAILED)
        return NULL;
    kernel_madvise(base, size, MADV_DONTFORK);
    return base;
}

void region_unmap(void *base, size_t size)
{
    if (base)
        kernel_munmap(base, size);
}

bool table_open(struct table *table, uint32_t item_size, uint32_t capacity, int fd, off_t offset)
{
    *table = (struct table){.items = region_map(image.page_size, fd, offset),
                            .mapped = image.page_size,
                            .item_size = item_size,
                            .capacity = capacity,
                            .shared = fd >= 0};
    return table->items != NULL;
}

void table_close(struct table *table)
{
    region_unmap(table->items, table->mapped);
    *table = (struct table){0};
}

static bool reserve(struct table *table, size_t size)
{
    if (size > table->mapped) {
        size_t full = (size_t)table->capacity * table->item_size;
        size_t wanted = round_up(least(most(size, 2 * table->mapped), full), image.page_size);
        void *moved = kernel_mremap(table->items, table->mapped, wanted, MREMAP_MAYMOVE, NULL);

        if (moved == MAP_FAILED)
            return false;
        table->items = moved;
        table->mapped = wanted;
    }
    for (; table->reserved < size; table->reserved += image.page_size) {
        if (table->shared && !kernel_reserve_page((char *)table->items + table->reserved))
            return false;
        agent.own_bytes += image.page_size;
    }
    return true;
}

void *table_append(struct table *table, uint32_t more)
{
    size_t start = (size_t)table->count * table->item_size;
    size_t end = start + (size_t)more * table->item_size;

    if (!table_has_room(table, more) || (end > table->reserved && !reserve(table, end)))
        return NULL;
    table->count += more;
    return (char *)table->items + start;
}
