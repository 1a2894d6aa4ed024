/* Walks this thread's stack, by rules that are worked out once per code address. For use inside
 * guard_call. */
#ifndef MALT_DUMP_AGENT_STACK_WALK_H
#define MALT_DUMP_AGENT_STACK_WALK_H

#include "agent/process/state.h"

bool walk_open(void);

/* Fills frames, innermost first, and returns how many. start's pc is a return address. *cut tells
 * whether the stack goes on past them. */
uint32_t walk_stack(const struct registers *start, uint32_t *frames, uint32_t capacity, bool *cut);

#endif
