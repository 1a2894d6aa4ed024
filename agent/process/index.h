/* A private hash index from a 32-bit hash to the positions of items in some table. The agent finds
 * its way through these and not through the ledger, which the program could overwrite. */
#ifndef MALT_DUMP_AGENT_PROCESS_INDEX_H
#define MALT_DUMP_AGENT_PROCESS_INDEX_H

#include <stdbool.h>
#include <stdint.h>

struct index_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct index {
    struct index_slot *slots;
    uint32_t shift, mask, count;
};

bool index_open(struct index *index);

void index_clear(struct index *index);
bool index_add(struct index *index, uint32_t hash, uint32_t id);
void index_remove(struct index *index, uint32_t hash, uint32_t id);

static inline struct index_slot *index_home(const struct index *index, uint32_t hash)
{
    return &index->slots[hash >> index->shift];
}

static inline struct index_slot *index_after(const struct index *index,
                                             const struct index_slot *slot)
{
    return &index->slots[(slot - index->slots + 1) & index->mask];
}

/* Visits a run of slots that includes every one with this hash. */
#define INDEX_RUN(slot, index, hash)                                                \
    for (struct index_slot * (slot) = index_home(index, hash); (slot)->id_plus_one; \
         (slot) = index_after(index, slot))

#endif
