/* The live samples. For use inside guard_call, apart from the filter. */
#ifndef MALT_DUMP_AGENT_SAMPLE_BLOCKS_H
#define MALT_DUMP_AGENT_SAMPLE_BLOCKS_H

#include "agent/process/state.h"
#include "lib/base/hash.h"

#define NO_BLOCK UINT32_MAX

/* free must tell, without a lock or a write, that a pointer is no sample. The top 16 bits of its
 * hash pick a byte of the filter, which is zero for most. The next six pick one of 64 patterns of
 * four bits, and a sample's byte has the bits of its pattern. */

extern INTERNAL const uint8_t blocks_patterns[64];

static inline uint8_t blocks_filter_bits(uint32_t hash)
{
    return blocks_patterns[hash >> (32 - FILTER_BITS - 6) & 63];
}

static inline uint8_t blocks_filter_byte(const void *pointer)
{
    return agent.filter[hash_address((uintptr_t)pointer) >> (32 - FILTER_BITS)];
}

static inline bool blocks_may_hold(const void *pointer)
{
    uint8_t bits = blocks_filter_bits(hash_address((uintptr_t)pointer));

    return (blocks_filter_byte(pointer) & bits) == bits && pointer;
}

bool blocks_open(void);

static inline struct ledger_block *blocks_get(uint32_t id)
{
    return (struct ledger_block *)agent.sections[LEDGER_BLOCKS].items + id;
}

/* If the table is full, widens the interval and drops samples until a quarter of it is free. */
void blocks_make_room(void);

/* Adds a sample and its live bytes, and returns its id, or NO_BLOCK. */
uint32_t blocks_add(const struct ledger_block *block);
void blocks_remove(uint32_t id);

/* For a sample that has survived a thinning. */
void blocks_set_probability(struct ledger_block *block, float probability);

/* A heap block can be found by its address while it is attached. */
void blocks_attach(uint32_t id);
uint32_t blocks_detach(uintptr_t address);

#endif
