/* The samples of deferral.c, as they lie in memory. For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_SAMPLE_DEFERRED_H
#define MALT_DUMP_AGENT_SAMPLE_DEFERRED_H

#include "agent/stack/walk.h"

/* A turn is the count of the process's samples at some time, which orders births and releases. */
struct deferred {
    struct ledger_block block, resized_from; /* the second has size 0 unless realloc made it */
    enum ledger_stack_kind kind;
    enum ledger_call call, freeing_call;
    uint32_t born_turn, freed_turn; /* the second is 0 while it is live */
    uint64_t freed_us;
    uintptr_t freed_by;
    uint32_t id;   /* in the ledger, during the replay */
    uint32_t size; /* of this, with the stack's words */
    struct stack_copy stack;
};

struct deferral {
    uint64_t live_bytes, peak_bytes;
    uint32_t turn, peak_turn;
    uint32_t thinning; /* of freed samples */
    uint32_t used;
    _Alignas(struct deferred) char samples[]; /* in the order of their births */
};

static inline struct deferred *deferred_at(uint32_t offset)
{
    return (struct deferred *)(agent.deferral->samples + offset);
}

#define EACH_DEFERRED(sample)                                                                    \
    for (struct deferred *sample = deferred_at(0); (sample) < deferred_at(agent.deferral->used); \
         (sample) = (struct deferred *)((char *)(sample) + (sample)->size))

/* Writes them to a new ledger, in the order in which they came and went. */
void deferred_replay(void);

#endif
