/* Puts the agent into the loader's variables and takes it out again, leaving the user's own entries
 * alone. */
#ifndef MALT_DUMP_LAUNCH_PRELOAD_H
#define MALT_DUMP_LAUNCH_PRELOAD_H

#include "lib/launch/environment.h"

/* In front, so that it sees the calls that a preloaded allocator serves. */
void preload_add(const struct environment *environment, const char *agent);

/* Any release's agent, from any folder. */
void preload_remove(const struct environment *environment);

#endif
