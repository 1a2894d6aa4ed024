#include "agent/mappings.h"

#include <string.h>

#include "agent/activity.h"
#include "agent/blocks.h"
#include "agent/ledger.h"
#include "agent/stacks.h"
#include "lib/base/number.h"

/* Sorted from high addresses to low, the order in which the kernel hands them out. */
struct range {
    uintptr_t start, end;
    uint32_t block;
};

static struct range *ranges(void)
{
    return agent.ranges.items;
}

bool mappings_open(void)
{
    return table_open(&agent.ranges, sizeof(struct range), agent.sections[LEDGER_BLOCKS].capacity,
                      -1, 0);
}

static uint32_t first_starting_below(uintptr_t address)
{
    uint32_t low = 0;

    for (uint32_t high = agent.ranges.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (ranges()[middle].start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void mappings_add(uint32_t id)
{
    const struct ledger_block *block = blocks_get(id);
    uint32_t at = first_starting_below(block->address);
    uint32_t following = agent.ranges.count - at;

    if (!table_append(&agent.ranges, 1)) {
        ledger_stop(GAP_NO_SPACE);
        return;
    }
    memmove(ranges() + at + 1, ranges() + at, following * sizeof(struct range));
    ranges()[at] = (struct range){block->address, block->address + block->size, id};
}

const struct ledger_block *mappings_find(uintptr_t address)
{
    uint32_t at = first_starting_below(address + 1);

    return at < agent.ranges.count && ranges()[at].end > address ? blocks_get(ranges()[at].block)
                                                                 : NULL;
}

static struct ledger_block part_of(struct ledger_block block, uintptr_t start, uintptr_t end)
{
    block.address = start;
    block.size = excess(end, start);
    return block;
}

static void keep(struct ledger_block part)
{
    uint32_t id = part.size ? blocks_add(&part) : NO_BLOCK;

    if (id != NO_BLOCK)
        mappings_add(id);
}

void mappings_remove(uintptr_t start, size_t size, const struct registers *caller)
{
    uintptr_t end = start + size;

    blocks_make_room();
    for (uint32_t at; (at = first_starting_below(end)) < agent.ranges.count;) {
        struct range range = ranges()[at];

        if (range.end <= start)
            break;
        struct ledger_block block = *blocks_get(range.block);
        struct ledger_block released = part_of(block, max(start, range.start), min(end, range.end));

        memmove(ranges() + at, ranges() + at + 1, (--agent.ranges.count - at) * sizeof range);
        blocks_remove(range.block);
        keep(part_of(block, range.start, start));
        keep(part_of(block, end, range.end));
        activity_released(&released, stacks_intern(caller, LEDGER_MAPPING_RELEASE), CALL_MMAP);
    }
}

void mappings_forget_dropped(void)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < agent.ranges.count; i++)
        if (blocks_get(ranges()[i].block)->state == BLOCK_MAPPING)
            ranges()[kept++] = ranges()[i];
    agent.ranges.count = kept;
}
