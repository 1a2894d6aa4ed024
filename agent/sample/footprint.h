/* What the agent costs its process's cgroup. For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_SAMPLE_FOOTPRINT_H
#define MALT_DUMP_AGENT_SAMPLE_FOOTPRINT_H

#include "agent/process/state.h"

void footprint_measure(void);

/* Brings the ledger's figures up to date, if the tables have grown by more than 3%. */
static inline void footprint_update(void)
{
    if (agent.shared_bytes + agent.private_bytes > agent.measured_bytes + agent.measured_bytes / 32)
        footprint_measure();
}

#endif
