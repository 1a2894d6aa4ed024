/* Walks this thread's stack, by rules that libunwind works out once per code address. */
#ifndef MALT_DUMP_AGENT_WALK_H
#define MALT_DUMP_AGENT_WALK_H

#include "agent/agent.h"

/* From the constructor. Without it, eh_frame_explain finds the rules. */
void walk_load_unwinder(void);

/* The rest is for use inside guard_call. */

bool walk_open(void);

/* Fills frames, innermost first, and returns how many. start's pc is a return address. *cut tells
 * whether the stack goes on past them. */
uint32_t walk_stack(const struct registers *start, uint32_t *frames, uint32_t capacity, bool *cut);

#endif
