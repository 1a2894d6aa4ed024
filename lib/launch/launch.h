/* Sets a task up to be watched. The plugin and `malt-dump run` both go through this, in the task's
 * own process, as its user, just before it executes its program. Needs only libc. */
#ifndef MALT_DUMP_LAUNCH_LAUNCH_H
#define MALT_DUMP_LAUNCH_LAUNCH_H

#include "lib/launch/install.h"
#include "lib/launch/plan.h"
#include "lib/launch/spool.h"
#include "lib/system/spawn.h"

#define ENV_MEMORY_LIMIT "MALT_DUMP_MEM_LIMIT"
/* The folder that a relative dir starts from. Slurm passes SLURM_ names on under any --export. */
#define ENV_WORKDIR "SLURM_MALT_DUMP_WORKDIR"

/* The step of `malt-dump status` comes with this set, and the plugin fills in the site's folder. */
#define ENV_SPOOL_BASE "MALT_DUMP_SPOOL_BASE"

/* The environment that the task is to get. A value of NULL unsets. */
struct environment {
    const char *(*get)(void *context, const char *name); /* valid until the next call */
    void (*set)(void *context, const char *name, const char *value);
    void *context;
};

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

/* This process's own environment. */
extern const struct environment launch_own_environment;

/* Takes an agent that the task would inherit out of its environment. */
void launch_without_agent(const struct environment *environment);

/* Puts the plan's fallback folder in that home, unless it is NULL or no absolute path. */
void launch_fall_back_on(const char *home, struct plan *plan);

/* Fills in the plan's three folders, from its options and job. */
void launch_name_folders(struct plan *plan, const struct environment *environment);

/* The little of the user's environment that our own programs get. */
struct helper_environment {
    const char *entries[8];
    char text[8192];
};

void launch_helper_environment(const struct environment *environment,
                               struct helper_environment *helper);

/* How a step's tasks ended. */
enum ending { ENDED_WELL, ENDED_BADLY, ENDED_BY_SIGKILL, ENDED_UNSEEN };

enum ending launch_ending_of(int wait_status);

struct finisher {
    const char *command, *spool, *step;
    enum ending ending;
    const char *const *environment;
    bool (*prepare)(void *context); /* as in struct spawn */
    void *context;
    bool takes_loan; /* see loan.h */
};

/* Runs the finisher, again if it is killed, and returns within FINISHER_SECONDS in any case. */
enum { FINISHER_SECONDS = 30 };
int launch_finisher(const struct finisher *finisher, struct error *err);

#endif
