/* Which limits a task is under. Needs only libc. */
#ifndef MALT_DUMP_SYSTEM_LIMIT_H
#define MALT_DUMP_SYSTEM_LIMIT_H

#include <stddef.h>

#include "lib/system/cgroup.h"

enum { MAX_LIMITS = 4 };

enum limit_source {
    LIMIT_CGROUP,
    LIMIT_SCHEDULER, /* an allocation that no cgroup enforces */
    LIMIT_OPTION,    /* --mem-limit */
    LIMIT_RLIMIT,
    LIMIT_NODE
};

enum limit_scope {
    SCOPE_STEP,
    SCOPE_JOB, /* the job's other steps count against it too */
};

struct limit {
    uint64_t bytes; /* what percentages refer to */
    uint64_t hard_bytes;
    uint32_t source, scope;
    char cgroup[CGROUP_PATH_SIZE]; /* where use is measured; empty: over the step's processes */
};

struct limits {
    struct cgroup_tree tree;
    char task_cgroup[CGROUP_PATH_SIZE];
    char step_cgroup[CGROUP_PATH_SIZE]; /* empty unless Slurm made a memory cgroup for the step */
    uint32_t count;
    struct limit levels[MAX_LIMITS]; /* outermost first; at least one */
};

struct stated_limit {
    uint64_t bytes; /* 0 if there is none */
    enum limit_source source;
};

/* For the calling process. A stated limit from an option comes before any cgroup's; one from a
 * scheduler or an rlimit comes after those that are as low. proc is "/proc" but in tests. */
void limits_find(const char *proc, struct stated_limit stated, struct limits *limits);

/* AllowedRAMSpace can raise Slurm's cgroups above what it allocated, and under cgroup v1 no file
 * may show the allocation. Either figure may be 0, for unknown. */
void limits_cap_at_allocation(struct limits *limits, uint64_t step_bytes, uint64_t job_bytes);

const struct limit *limits_lowest(const struct limits *limits);

/* Whether it is the cgroup that Slurm made for the job, or one below that. */
bool limits_job_contains(const struct limits *limits, const char *cgroup);

#endif
