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

/* The kernel maps this much of a file around the page that faults. */
enum { FAULT_AROUND_BYTES = 64 << 10 };

/* A descriptor for the next function, which the caller closes. -1 unless this is the process with
 * that pid, is small, and has one thread. Signals must be blocked until the pages are released. */
int clean_pages_open(pid_t pid);

/* The range may hold anything: only pages that the kernel says are a file's are released. */
void clean_pages_release(int pagemap, uintptr_t start, size_t size);

#endif
