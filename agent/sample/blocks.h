/* The live samples. For use inside guard_call, apart from the filter. */
#ifndef MALT_DUMP_AGENT_SAMPLE_BLOCKS_H
#define MALT_DUMP_AGENT_SAMPLE_BLOCKS_H

#include "agent/process/state.h"
#include "lib/base/hash.h"

#define NO_BLOCK UINT32_MAX

/* The index of addresses also has the slots, with ids from here on. */
enum { FIRST_SLOT_ID = 1 << 30 };

/* free must tell, without a lock or a write, that a pointer is no sample. The top bits of its hash
 * pick a byte of the filter, which is zero for most. Six others pick one of 64 patterns of four
 * bits, and a sample's byte has the bits of its pattern. The filter grows with the samples, since a
 * small process would otherwise touch every page of a large one. */

extern INTERNAL const uint8_t blocks_patterns[64];

static inline uint8_t blocks_filter_bits(uint32_t hash)
{
    return blocks_patterns[hash >> (32 - LAST_FILTER_BITS - 6) & 63];
}

static inline uint8_t blocks_filter_byte(const void *pointer)
{
    const uint8_t *filter = __atomic_load_n(&image.filter, __ATOMIC_CONSUME);

    return filter[hash_address((uintptr_t)pointer) >> (uintptr_t)filter % FILTER_SLACK];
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

/* Add an id to the index and the filter, or take it from them. */
void blocks_index(uintptr_t address, uint32_t id);
void blocks_unindex(uintptr_t address, uint32_t id);

#endif
