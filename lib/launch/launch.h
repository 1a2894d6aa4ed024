/* Sets a task up to be watched. The plugin and `malt-dump run` both go through this, in the task's
 * own process, as its user, just before it executes its program. Needs only libc. */
#ifndef MALT_DUMP_LAUNCH_LAUNCH_H
#define MALT_DUMP_LAUNCH_LAUNCH_H

#include "lib/launch/finisher.h"
#include "lib/launch/install.h"
#include "lib/launch/plan.h"
#include "lib/launch/spool.h"

#define ENV_MEMORY_LIMIT "MALT_DUMP_MEM_LIMIT"

/* The step of `malt-dump status` comes with this set, and the plugin fills in the site's folder. */
#define ENV_SPOOL_BASE "MALT_DUMP_SPOOL_BASE"

struct launch {
    struct plan plan; /* the caller fills in options, job, supervisor and prints_verdict */
    struct install install;
    struct stated_limit stated_limit;
    struct environment environment;
    bool is_whole_step; /* the tasks that are launched like this are all that Slurm's step has */
    bool starts_watcher;
    int rank;
    const char *const *command;
};

/* On failure the task's environment has no agent in it. */
int launch_task(struct launch *launch, struct error *err);

/* Takes an agent that the task would inherit out of its environment. */
void launch_without_agent(const struct environment *environment);

#endif
