/* A brief command puts off its ledger, which would be most of what it pays for the agent. It keeps
 * its samples in private memory, each with a copy of the stack in place of a walk. If it grows or
 * lasts, or anything else needs the ledger, they are written there as they would have been.
 *
 * Until then the watcher cannot see them. docs/performance.md gives the bounds on that. For use
 * inside guard_call, unless said otherwise. */
#ifndef MALT_DUMP_AGENT_SAMPLE_DEFERRAL_H
#define MALT_DUMP_AGENT_SAMPLE_DEFERRAL_H

#include "agent/sample/record.h"

/* Whether there are samples that the ledger lacks. Needs no guard. */
static inline bool deferral_is_open(void)
{
    return __atomic_load_n(&agent.deferral, __ATOMIC_ACQUIRE) != NULL;
}

/* Whether a block of this size could be deferred. */
bool deferral_admits(size_t size);

/* Keeps and settles a sample. If it does not, the sample is for the ledger. */
bool deferral_take(const struct event *event, enum ledger_stack_kind kind);

/* Notes the end of the heap block at the event's old address, if that is a deferred sample. */
void deferral_release(const struct event *event);

bool deferral_maps_part_of(uintptr_t start, size_t size);

/* Moves the samples to the new ledger, or drops them if none could be made. On the agent's own
 * stack. */
void deferral_close(void);

/* Before an exit or an exec. Takes the guard. */
void deferral_note_end(void);

#endif
