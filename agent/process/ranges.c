#include "agent/process/ranges.h"

#include <string.h>

bool ranges_open(struct table *ranges, uint32_t capacity)
{
    return ranges->items || table_open(ranges, sizeof(struct range), capacity);
}

static uint32_t first_starting_below(const struct table *ranges, uintptr_t address)
{
    const struct range *items = ranges->items;
    uint32_t low = 0;

    for (uint32_t high = ranges->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (items[middle].start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct range *ranges_find(const struct table *ranges, uintptr_t start, uintptr_t end)
{
    struct range *items = ranges->items;
    uint32_t at = first_starting_below(ranges, end);

    return start < end && at < ranges->count && items[at].end > start ? &items[at] : NULL;
}

bool ranges_add(struct table *ranges, struct range range)
{
    uint32_t at = first_starting_below(ranges, range.start);
    uint32_t following = ranges->count - at;

    if (!table_append(ranges, 1))
        return false;
    struct range *place = (struct range *)ranges->items + at;
    memmove(place + 1, place, following * sizeof range);
    *place = range;
    return true;
}

void ranges_remove(struct table *ranges, struct range *range)
{
    const struct range *last = (struct range *)ranges->items + --ranges->count;

    memmove(range, range + 1, (size_t)(last - range) * sizeof *range);
}
