/* A private hash table from addresses to ids, for the millions of blocks of sample=all. Unlike an
 * index, it keeps neighbouring addresses together. Programs mostly allocate and free in the order
 * of addresses, and would otherwise wait for main memory in each call. */
#ifndef MALT_DUMP_AGENT_PROCESS_CHAINS_H
#define MALT_DUMP_AGENT_PROCESS_CHAINS_H

#include "agent/process/table.h"
#include "lib/base/hash.h"

struct chain_link {
    uint32_t key;  /* 0 unless it is in a chain */
    uint32_t next; /* an id plus one, or 0; likewise the heads */
};

struct chains {
    struct table heads; /* by a key's low bits */
    struct table links; /* by id */
};

/* The ids are below this capacity. */
bool chains_open(struct chains *chains, uint32_t capacity);

/* An id that is in a chain leaves it: ids come from the ledger, which may have been overwritten. */
bool chains_add(struct chains *chains, uintptr_t address, uint32_t id);
void chains_remove(struct chains *chains, uint32_t id);

/* Each stretch of 64 KiB has a place of its own, and in it a head for every 32 bytes. */
static inline uint32_t chains_key(uintptr_t address)
{
    return ((uint32_t)(hash_word(0, address >> 16) >> 32) + (uint32_t)(address >> 5)) | 1U << 31;
}

static inline uint32_t *chains_head(const struct chains *chains, uint32_t key)
{
    return (uint32_t *)chains->heads.items + (key & (chains->heads.count - 1));
}

static inline struct chain_link *chains_link(const struct chains *chains, uint32_t id)
{
    return (struct chain_link *)chains->links.items + id;
}

/* Visits some ids, among which is every one with this key. */
#define CHAINS_EACH(id, chains, key)                                      \
    for (uint32_t id = *chains_head(chains, key) - 1; (id) != UINT32_MAX; \
         (id) = chains_link(chains, id)->next - 1)

#endif
