#include "agent/process/table.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/os/kernel.h"
#include "agent/process/state.h"
#include "lib/base/number.h"

#define SPAN ((uintptr_t)2 << 30)

/* An address that the kernel chose could be in a hole that the program has made, and is about to
 * map over with MAP_FIXED. So tables go between the first libraries and the main stack's limit,
 * where the kernel puts nothing. If that gap is small, a program that raises its stack limit may
 * need it, and tables go far below the libraries instead. */
static void *choose_address(size_t size)
{
    enum { CLEAR_OF_THE_LOADER = 4 << 20 };
    uintptr_t start = round_up((uintptr_t)&agent + CLEAR_OF_THE_LOADER, kernel_page_size);
    uintptr_t space = excess(getauxval(AT_RANDOM), start);
    uint64_t stack = kernel_limit(RLIMIT_STACK);

    size = round_up(size, kernel_page_size);
    if (excess(space, stack == UINT64_MAX ? 0 : stack) < 8 * SPAN)
        start = excess(start, 32 * SPAN);
    if (agent.placed_bytes + size > SPAN)
        agent.placed_bytes = 0;
    agent.placed_bytes += size;
    return start ? (void *)(start + agent.placed_bytes - size) : NULL;
}

#define EACH_REGION(region) \
    for (struct region *region = agent.regions; (region) < agent.regions + MAX_REGIONS; (region)++)

static struct region *find_region(const void *base)
{
    EACH_REGION(region)
    {
        if (region->base == base)
            return region;
    }
    return NULL;
}

/* The guard has blocked signals, except with sample=all. No handler may find the list of regions
 * out of date. */
static uint64_t begin_change(void)
{
    return image.settings.interval == 0 ? kernel_block_signals() : 0;
}

static void end_change(uint64_t mask)
{
    if (image.settings.interval == 0)
        kernel_restore_signals(mask);
}

static void *grow(void *base, size_t size, size_t wanted)
{
    uint64_t mask = begin_change();
    struct region *region = find_region(base);
    void *place =
        kernel_mmap(choose_address(wanted), wanted, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *moved = place == MAP_FAILED
                      ? place
                      : kernel_mremap(base, size, wanted, MREMAP_MAYMOVE | MREMAP_FIXED, place);

    if (moved != place)
        kernel_munmap(place, wanted);
    else if (moved != MAP_FAILED && region)
        *region = (struct region){moved, wanted, region->shared};
    end_change(mask);
    return moved;
}

void *region_map(size_t size, int fd, off_t offset)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    struct region *region = find_region(NULL);

    if (!region)
        return NULL;
    uint64_t mask = begin_change();
    void *base = kernel_mmap(choose_address(size), size, PROT_READ | PROT_WRITE, flags, fd, offset);
    if (base != MAP_FAILED) {
        kernel_madvise(base, size, MADV_DONTFORK);
        *region = (struct region){base, size, fd >= 0};
    }
    end_change(mask);
    return region->base;
}

void *region_map_inherited(size_t size)
{
    void *base = kernel_mmap(choose_address(size), size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        return NULL;
    kernel_madvise(base, size, MADV_NOHUGEPAGE); /* many of them merge into one mapping */
    return base;
}

void region_unmap(void *base, size_t size)
{
    struct region *region = base ? find_region(base) : NULL;

    if (!region)
        return;
    region->base = NULL;
    kernel_munmap(base, size);
}

void regions_set_inherited(bool are_inherited)
{
    EACH_REGION(region)
    {
        if (region->base && !region->shared)
            kernel_madvise(region->base, region->size, are_inherited ? MADV_DOFORK : MADV_DONTFORK);
    }
}

void regions_replace_shared(void)
{
    EACH_REGION(region)
    {
        if (region->base && region->shared)
            kernel_mmap(region->base, region->size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
}

bool table_open(struct table *table, uint32_t item_size, uint32_t capacity, int fd, off_t offset)
{
    *table = (struct table){.items = region_map(kernel_page_size, fd, offset),
                            .mapped = kernel_page_size,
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

static bool map_at_least(struct table *table, size_t size)
{
    if (size <= table->mapped)
        return true;

    size_t full = (size_t)table->capacity * table->item_size;
    size_t wanted = round_up(min(max(size, 2 * table->mapped), full), kernel_page_size);
    void *moved = grow(table->items, table->mapped, wanted);

    if (moved == MAP_FAILED)
        return false;
    table->items = moved;
    table->mapped = wanted;
    return true;
}

bool table_fix(struct table *table)
{
    return map_at_least(table, (size_t)table->capacity * table->item_size) &&
           kernel_madvise(table->items, table->mapped, MADV_DOFORK) == 0;
}

static bool reserve(struct table *table, size_t size)
{
    if (!map_at_least(table, size))
        return false;
    for (; table->reserved < size; table->reserved += kernel_page_size) {
        if (table->shared && !kernel_reserve_page((char *)table->items + table->reserved))
            return false;
        *(table->shared ? &agent.shared_bytes : &agent.private_bytes) += kernel_page_size;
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
