/* Notes how a process image ends. One that is gone with no such note was killed. */
#ifndef MALT_DUMP_AGENT_INTERPOSE_EXIT_H
#define MALT_DUMP_AGENT_INTERPOSE_EXIT_H

void exit_watch(void);

#endif
