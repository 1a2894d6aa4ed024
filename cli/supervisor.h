/* How `malt-dump run` waits for its command without coming between it and the world. */
#ifndef MALT_DUMP_CLI_SUPERVISOR_H
#define MALT_DUMP_CLI_SUPERVISOR_H

#include <signal.h>
#include <sys/types.h>

/* Returns the child's wait status. Until then it passes on those of the signals, which the caller
 * has blocked, that the child did not get by itself. command is the child's part of our argv. */
int supervisor_wait(pid_t child, const sigset_t *signals, char **command);

#endif
