/* Takes pages of mapped files out of a small process's resident size. They come back when they are
 * next read.
 *
 * When files in memory fill a job, all of its processes are small, and the kernel kills the one
 * with most pages mapped, its libraries' included. The agent must not be why that is the job's
 * script, and not the command that wrote those files. */
#ifndef MALT_DUMP_AGENT_OS_CLEAN_PAGES_H
#define MALT_DUMP_AGENT_OS_CLEAN_PAGES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A descriptor for the next function, which the caller closes. -1 unless this is the process with
 * that pid, is small, and has one thread. Signals must be blocked until the pages are released. */
int clean_pages_open(pid_t pid);

/* The range must lie within a loaded file's segment: pages that a driver has put in a mapping pass
 * for a file's too, and would not come back. Pages that have been written to are left. */
void clean_pages_release(int pagemap, uintptr_t start, size_t size);

#endif
