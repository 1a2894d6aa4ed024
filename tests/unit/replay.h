/* A folder that stands in for /proc and a cgroup tree. */
#ifndef MALT_DUMP_TESTS_REPLAY_H
#define MALT_DUMP_TESTS_REPLAY_H

#include "lib/system/limit.h"

#define V2_JOB "/system.slice/slurmstepd.scope/job_7"
#define V2_STEP V2_JOB "/step_0"
#define V1_JOB "/slurm/uid_4242/job_7"
#define V1_STEP V1_JOB "/step_0"

/* For cmocka. */
int replay_begin(void **state);
int replay_end(void **state);

/* The process is in that cgroup, on a node of 64 GiB. */
void replay_place(int version, const char *cgroup);
void replay_file(const char *cgroup, const char *name, const char *content);

/* Copies the files of a folder under tests/data. */
void replay_captured(const char *cgroup, const char *folder);

const char *replay_proc(void);
struct limits replay_limits(struct stated_limit stated);
struct usage replay_usage(const char *cgroup);

#endif
