#ifndef MALT_DUMP_AGENT_INTERPOSE_FORK_H
#define MALT_DUMP_AGENT_INTERPOSE_FORK_H

/* From the constructor. */
void fork_watch(void);

#endif
