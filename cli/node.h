/* What `status` and `snapshot` do on each of a job's nodes. */
#ifndef MALT_DUMP_CLI_NODE_H
#define MALT_DUMP_CLI_NODE_H

#include <stdbool.h>
#include <stdio.h>

#include "lib/system/job.h"

enum errand { ERRAND_STATUS, ERRAND_SNAPSHOT };

/* For a status, writes a record. For a snapshot, has a watcher dump, and writes the folder on a
 * line. Returns false if the job has no watcher on this node. */
bool node_run_errand(enum errand errand, const char *job, FILE *answers);

/* Whether the job is watched here, and has no other node. The pid of a `malt-dump run` will do for
 * its job, whose id this gives. */
bool node_find_whole_job(const char *job_or_pid, char job[sizeof((struct job *)0)->id]);

#endif
