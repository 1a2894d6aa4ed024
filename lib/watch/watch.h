/* The watcher and the finisher: the same code, run beside a step and after it. */
#ifndef MALT_DUMP_WATCH_WATCH_H
#define MALT_DUMP_WATCH_WATCH_H

#include "lib/base/error.h"
#include "lib/launch/launch.h"

/* What may be written to a step's FIFO. */
enum { REQUEST_QUIT = 'q', REQUEST_CENSUS = 'c', REQUEST_SNAPSHOT = 's' };

/* In the output folder: asks the nodes that are past a threshold for a snapshot. */
#define SNAPSHOT_REQUEST_FILE ".snapshot-request"

/* A node that is past a threshold refreshes its record about this often. */
enum { REFRESH_SECONDS = 10 };

/* Follows the step until its processes are gone, or until the finisher comes. Closes its standard
 * output once it is looking. */
int watch_step(const char *spool_path, const char *step, struct error *err);

/* Stops the watcher, reports whatever it had not, and removes the step from the spool. It can be
 * killed at any point and run again. */
int watch_finish(const char *spool_path, const char *step, enum ending ending, struct error *err);

/* Returns false if no watcher is listening. */
bool watch_request(int spool, const char *step, char request);

#endif
