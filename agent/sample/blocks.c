#include "agent/sample/blocks.h"

#include <string.h>

#include "agent/ledger/writer.h"
#include "agent/sample/mappings.h"
#include "agent/sample/sampler.h"
#include "agent/sample/slots.h"
#include "agent/sample/stacks.h"
#include "lib/base/number.h"

enum { FIRST_WIDENED_INTERVAL = 64, MAX_WIDENINGS_AT_ONCE = 48 };
enum { FILTER_BYTES_PER_SAMPLE = 64, PREFETCH_DISTANCE = 8 };

const uint8_t blocks_patterns[64] = {
    0x0f, 0x17, 0x27, 0x47, 0x87, 0x1b, 0x2b, 0x4b, 0x8b, 0x33, 0x53, 0x93, 0x63, 0xa3, 0xc3, 0x1d,
    0x2d, 0x4d, 0x8d, 0x35, 0x55, 0x95, 0x65, 0xa5, 0xc5, 0x39, 0x59, 0x99, 0x69, 0xa9, 0xc9, 0x71,
    0xb1, 0xd1, 0xe1, 0x1e, 0x2e, 0x4e, 0x8e, 0x36, 0x56, 0x96, 0x66, 0xa6, 0xc6, 0x3a, 0x5a, 0x9a,
    0x6a, 0xaa, 0xca, 0x72, 0xb2, 0xd2, 0xe2, 0x3c, 0x5c, 0x9c, 0x6c, 0xac, 0xcc, 0x74, 0xb4, 0xd4};

static bool filter_is_kept(void)
{
    return image.settings.interval != 0;
}

static unsigned filter_shift(void)
{
    return (uintptr_t)image.filter % FILTER_SLACK;
}

bool blocks_open(void)
{
    agent.free_block = NO_BLOCK;
    image.filter = agent.filters + 32 - FIRST_FILTER_BITS; /* it may have been a parent's */
    if (!filter_is_kept())
        memset(image.filter, 0xff, agent_filter_size());
    return index_open(&agent.block_index);
}

/* The old filter stays as it is, for a thread that has just loaded its address. */
static SLOW_PATH void enlarge_filter(void)
{
    unsigned shift = filter_shift() - 2;
    uint8_t *larger = image.filter - filter_shift() + agent_filter_size() + FILTER_SLACK + shift;
    const struct index *index = &agent.block_index;

    for (const struct index_slot *entry = index->slots; entry <= index->slots + index->mask;
         entry++)
        if (entry->id_plus_one)
            larger[entry->hash >> shift] |= blocks_filter_bits(entry->hash);
    __atomic_store_n(&image.filter, larger, __ATOMIC_RELEASE);
    agent.measured_bytes = 0;
}

void blocks_index(uintptr_t address, uint32_t id)
{
    uint32_t hash = hash_address(address);

    if (!index_add(&agent.block_index, hash, id)) {
        agent_stop(GAP_NO_SPACE);
        return;
    }
    image.filter[hash >> filter_shift()] |= blocks_filter_bits(hash);
    if (filter_is_kept() && filter_shift() > 32 - LAST_FILTER_BITS &&
        agent.block_index.count > agent_filter_size() / FILTER_BYTES_PER_SAMPLE)
        enlarge_filter();
}

void blocks_unindex(uintptr_t address, uint32_t id)
{
    uint32_t hash = hash_address(address);
    unsigned shift = filter_shift();
    uint8_t bits = 0;

    index_remove(&agent.block_index, hash, id);
    if (!filter_is_kept())
        return;
    /* The index has fewer slots than the filter has bytes, so one run holds all of this byte's. */
    INDEX_RUN (entry, &agent.block_index, hash) {
        if (entry->hash >> shift == hash >> shift)
            bits |= blocks_filter_bits(entry->hash);
    }
    __atomic_store_n(&image.filter[hash >> shift], bits, __ATOMIC_RELAXED);
}

/* For an address that will soon be looked up: an exact index is far larger than any cache. A run of
 * its slots often reaches into the next cache line. GCC drops a call of a function that only
 * prefetches. */
static ALWAYS_INLINE void prefetch(uintptr_t address)
{
    const char *home = (const char *)index_home(&agent.block_index, hash_address(address));

    __builtin_prefetch(home);
    __builtin_prefetch(home + 64);
}

void blocks_attach(uint32_t id)
{
    uintptr_t address = blocks_get(id)->address;
    struct ledger_slot *slot = slots_find(address);

    blocks_get(id)->state = BLOCK_HEAP;
    blocks_index(address, id);
    /* A growing heap advances in even strides. */
    prefetch(address + PREFETCH_DISTANCE * (address - agent.last_address));
    agent.last_address = address;
    /* A slot's block that realloc has moved away is no longer at that address. */
    if (slot && slot->state != SLOT_LISTED && !slots_change(slot, SLOT_IDLE, SLOT_LISTED))
        slots_unbind(slot);
}

static void detach(uint32_t id)
{
    uintptr_t address = blocks_get(id)->address;
    struct ledger_slot *slot = slots_find(address);

    blocks_unindex(address, id);
    blocks_get(id)->state = BLOCK_MOVING;
    if (slot)
        slots_change(slot, SLOT_LISTED, SLOT_IDLE);
}

uint32_t blocks_detach(uintptr_t address)
{
    uint32_t hash = hash_address(address);

    slots_list(slots_find(address));
    INDEX_RUN (entry, &agent.block_index, hash) {
        uint32_t id = entry->id_plus_one - 1;

        if (entry->hash == hash && id < FIRST_SLOT_ID && blocks_get(id)->address == address) {
            detach(id);
            return id;
        }
    }
    return NO_BLOCK;
}

/* Unused blocks form a list through their stack fields. */
uint32_t blocks_add(const struct ledger_block *block)
{
    uint32_t id = agent.sections[LEDGER_BLOCKS].count;

    if (agent.free_block < id) {
        id = agent.free_block;
        agent.free_block = blocks_get(id)->stack;
    } else if (!ledger_append(LEDGER_BLOCKS, 1)) {
        return NO_BLOCK;
    }
    *blocks_get(id) = *block;
    ledger_publish(LEDGER_BLOCKS);
    agent.live_blocks++;
    stacks_add_live(block);
    return id;
}

void blocks_remove(uint32_t id)
{
    struct ledger_block *block = blocks_get(id);

    stacks_remove_live(block);
    *block = (struct ledger_block){.state = BLOCK_UNUSED, .stack = agent.free_block};
    agent.free_block = id;
    agent.live_blocks--;
}

void blocks_set_probability(struct ledger_block *block, float probability)
{
    stacks_remove_live(block);
    block->probability = probability;
    stacks_add_live(block);
}

/* Threads' stacks have a part of the table to themselves, and are thinned on their own. */
static uint32_t count_samples(void)
{
    return agent.live_blocks - agent.threads.count;
}

static void thin(uint32_t id)
{
    struct ledger_block *block = blocks_get(id);

    if (block->state != BLOCK_HEAP && block->state != BLOCK_MAPPING)
        return;
    float probability = (float)sampler_thin(block->size, block->probability);
    if (probability > 0) {
        blocks_set_probability(block, probability);
        return;
    }
    if (block->state == BLOCK_HEAP)
        detach(id);
    blocks_remove(id);
}

void blocks_make_room(void)
{
    const struct table *blocks = &agent.sections[LEDGER_BLOCKS];
    uint32_t capacity = blocks->capacity - LEDGER_THREAD_BLOCKS;

    /* Unmapping the middle of a range takes a block too. */
    if (count_samples() + 2 < capacity)
        return;
    agent_note_gap(GAP_THINNED);
    for (int i = 0; i < MAX_WIDENINGS_AT_ONCE && count_samples() > capacity / 4 * 3; i++) {
        agent.interval = agent.interval ? 2 * agent.interval : FIRST_WIDENED_INTERVAL;
        agent.header->status.interval = agent.interval;
        for (uint32_t id = 0; id < blocks->count; id++) {
            prefetch(blocks_get(min(id + PREFETCH_DISTANCE, blocks->count - 1))->address);
            thin(id);
        }
    }
    mappings_forget_dropped();
}
