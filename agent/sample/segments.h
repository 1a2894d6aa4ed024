/* Who mapped each file in memory. Such a file counts against the job, but belongs to no process. */
#ifndef MALT_DUMP_AGENT_SAMPLE_SEGMENTS_H
#define MALT_DUMP_AGENT_SAMPLE_SEGMENTS_H

#include "agent/process/state.h"

/* For a descriptor that is mapped shared and writable. Does nothing unless its file is in memory.
 * Takes the guard. */
void segments_record(int fd, const struct registers *caller);

#endif
