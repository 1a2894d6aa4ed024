/* Memory that has a name: files on tmpfs, and shared segments. */
#ifndef MALT_DUMP_INSPECT_SHARED_H
#define MALT_DUMP_INSPECT_SHARED_H

#include <time.h>

#include "lib/inspect/areas.h"

/* The largest that a process maps or, if asked, has open. Its size stays 0 if there is none. */
void shared_find_held(pid_t pid, const struct areas *areas, int pagemap, bool wants_open_files,
                      char *path, size_t path_size, uint64_t *size);

/* Calls back for this user's files that changed since then, if the folder is on tmpfs. */
typedef void shared_visit_fn(const char *path, uint64_t size, void *context);
void shared_each_file(const char *folder, time_t since, shared_visit_fn *visit, void *context);

#endif
