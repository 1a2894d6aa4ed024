#include "agent/process/index.h"

#include <string.h>

#include "agent/process/state.h"
#include "lib/base/number.h"

enum { SEED_BITS = 7, FIRST_MAPPED_BITS = 9 };
_Static_assert(sizeof(struct index_slot) << SEED_BITS == SEED_SIZE, "an index fills its seed");

static size_t size_of(const struct index *index)
{
    return ((size_t)index->mask + 1) * sizeof *index->slots;
}

static void place(struct index *index, struct index_slot entry)
{
    struct index_slot *slot = index_home(index, entry.hash);

    while (slot->id_plus_one)
        slot = index_after(index, slot);
    *slot = entry;
}

static struct index empty_index(struct index_slot *slots, uint32_t bits)
{
    return (struct index){slots, 32 - bits, (1U << bits) - 1};
}

static bool enlarge(struct index *index)
{
    uint32_t bits = (uint32_t)max(33 - index->shift, FIRST_MAPPED_BITS);
    struct index larger = empty_index(region_map(sizeof *index->slots << bits, -1, 0), bits);

    if (!larger.slots)
        return false;
    index_clear(&larger); /* a page that is read before it is written faults twice */
    for (uint32_t i = 0; i <= index->mask; i++)
        if (index->slots[i].id_plus_one)
            place(&larger, index->slots[i]);
    larger.count = index->count;
    agent.private_bytes += size_of(&larger) - (size_of(index) > SEED_SIZE ? size_of(index) : 0);
    region_unmap(index->slots, size_of(index));
    *index = larger;
    return true;
}

bool index_open(struct index *index)
{
    *index = empty_index(region_take_seed(), SEED_BITS);
    return index->slots != NULL;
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
    if (crowded && !enlarge(index) && index->count == index->mask)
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
