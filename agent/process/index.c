#include "agent/process/index.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/process/state.h"

enum { FIRST_BITS = 9, WORTH_HUGE_PAGES = 4 << 20 };

static size_t size_of(const struct index *index)
{
    return index->slots ? ((size_t)index->mask + 1) * sizeof *index->slots : 0;
}

static void place(struct index *index, struct index_slot entry)
{
    struct index_slot *slot = index_home(index, entry.hash);

    while (slot->id_plus_one)
        slot = index_after(index, slot);
    *slot = entry;
}

static bool resize(struct index *index, uint32_t bits)
{
    struct index larger = {.slots = region_map(sizeof *index->slots << bits, -1, 0),
                           .shift = 32 - bits,
                           .mask = (1U << bits) - 1,
                           .count = index->count};

    if (!larger.slots)
        return false;
    /* All of it will be touched, at random. */
    if (size_of(&larger) >= WORTH_HUGE_PAGES)
        kernel_madvise(larger.slots, size_of(&larger), MADV_HUGEPAGE);
    for (uint32_t i = 0; index->slots && i <= index->mask; i++)
        if (index->slots[i].id_plus_one)
            place(&larger, index->slots[i]);
    agent.private_bytes -= size_of(index);
    region_unmap(index->slots, size_of(index));
    *index = larger;
    agent.private_bytes += size_of(index);
    return true;
}

bool index_open(struct index *index)
{
    return resize(index, FIRST_BITS);
}

void index_clear(struct index *index)
{
    memset(index->slots, 0, size_of(index));
    index->count = 0;
}

bool index_add(struct index *index, uint32_t hash, uint32_t id)
{
    bool crowded = index->count > index->mask / 16 * 13;

    /* Where it cannot grow, a crowded index still works while one slot is empty. */
    if (crowded && !resize(index, 33 - index->shift) && index->count == index->mask)
        return false;
    place(index, (struct index_slot){hash, id + 1});
    index->count++;
    return true;
}

/* Moves later entries of the run back, so that no tombstone is needed. */
static void close_gap(struct index *index, struct index_slot *gap)
{
    for (struct index_slot *slot = index_after(index, gap); slot->id_plus_one;
         slot = index_after(index, slot)) {
        if (((slot - index_home(index, slot->hash)) & index->mask) >=
            ((slot - gap) & index->mask)) {
            *gap = *slot;
            gap = slot;
        }
    }
    gap->id_plus_one = 0;
}

void index_remove(struct index *index, uint32_t hash, uint32_t id)
{
    INDEX_RUN (slot, index, hash) {
        if (slot->id_plus_one == id + 1) {
            close_gap(index, slot);
            index->count--;
            return;
        }
    }
}
