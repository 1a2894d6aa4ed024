#ifndef MALT_DUMP_AGENT_INTERPOSE_NEW_H
#define MALT_DUMP_AGENT_INTERPOSE_NEW_H

/* From the constructor. Wraps operator new and delete, if the allocator has its own. */
void new_wrap_operators(void);

#endif
