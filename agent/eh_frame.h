#ifndef MALT_DUMP_AGENT_EH_FRAME_H
#define MALT_DUMP_AGENT_EH_FRAME_H

#include "agent/unwinder.h"

/* Stands in for libunwind where that cannot be loaded, as in most containers. */
unwinder_explain_fn eh_frame_explain;

#endif
