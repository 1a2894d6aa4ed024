/* A brief command puts off its ledger, which would be most of what it pays for the agent. It keeps
 * its samples in private memory, each with a copy of the stack in place of a walk. They go to the
 * ledger at the first sample that finds it no longer brief, or when anything else needs a ledger.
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

/* Each returns whether it has dealt with the event, which is otherwise for the ledger. */
bool deferral_take_allocation(const struct event *event);
bool deferral_take_mapping(const struct event *event);

/* Notes the end of the heap block at the event's old address, if that is a deferred sample. */
void deferral_release(const struct event *event);

bool deferral_maps_part_of(uintptr_t start, size_t size);

/* Moves the samples to the new ledger, or drops them if none could be made. On the agent's own
 * stack. */
void deferral_close(void);

/* Takes the guard. */
void deferral_note_exit(void);

#endif
