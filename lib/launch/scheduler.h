/* Learns of the job from the variables and files that its scheduler leaves. Needs only libc. */
#ifndef MALT_DUMP_LAUNCH_SCHEDULER_H
#define MALT_DUMP_LAUNCH_SCHEDULER_H

#include "lib/launch/launch.h"

/* The node's name, the form of the request and the time limit, as far as Slurm exports them. */
void scheduler_read_slurm_variables(const struct environment *environment, struct job *job);

/* For a task that no plugin describes. Outside any scheduler it makes an id up. */
struct stated_limit scheduler_discover(const struct environment *environment, struct job *job);

#endif
