/* Works out how to get from a frame to its caller: with libunwind where loading it takes nothing
 * from the program, and with eh_frame.c elsewhere. */
#ifndef MALT_DUMP_AGENT_STACK_RULES_H
#define MALT_DUMP_AGENT_STACK_RULES_H

#include "agent/stack/unwinder.h"

/* From the constructor. tunables is the value of ENV_TUNABLES, or NULL. */
void rules_load_unwinder(const char *tunables);

/* Gives its address space back. Takes the loader's lock. */
void rules_unload_unwinder(void);

/* Inside guard_call, on the agent's own stack. */
void rules_explain(uintptr_t address, uintptr_t unwind_table, struct frame_rule *rule);

#endif
