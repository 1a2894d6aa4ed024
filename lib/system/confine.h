/* Keeps all that a program starts in one process group, so that one kill ends it all: the kernel
 * lets no fork slip past a signal to a group. Needs only libc. */
#ifndef MALT_DUMP_SYSTEM_CONFINE_H
#define MALT_DUMP_SYSTEM_CONFINE_H

#include <stdbool.h>

/* Between fork and exec. Makes the caller the leader of a new group, which neither it nor any of
 * its descendants can leave. */
bool confine_to_own_group(void);

#endif
