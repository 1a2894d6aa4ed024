#ifndef MALT_DUMP_AGENT_STACK_EH_FRAME_H
#define MALT_DUMP_AGENT_STACK_EH_FRAME_H

#include "agent/stack/unwinder.h"

/* Stands in for unwinder_explain where libunwind is not loaded, as in most containers. */
void eh_frame_explain(uintptr_t address, uintptr_t unwind_table, struct frame_rule *rule);

#endif
