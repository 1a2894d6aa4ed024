/* Memory cgroups, v1 and v2. Needs only libc. */
#ifndef MALT_DUMP_SYSTEM_CGROUP_H
#define MALT_DUMP_SYSTEM_CGROUP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/system/usage.h"

enum { CGROUP_PATH_SIZE = 384 };

/* Where the memory controller is mounted. Paths are those of /proc/PID/cgroup, "" being the root.
 */
struct cgroup_tree {
    int version; /* 0 if there is none */
    char mount[256];
    char root[CGROUP_PATH_SIZE]; /* the cgroup that the mount shows */
    bool has_local_events; /* v2 counts an event only in its own cgroup, as before Linux 5.2 */
};

struct cgroup_limit {
    uint64_t allocation; /* the lower of the soft and the hard limit; 0 if there is neither */
    uint64_t hard;       /* where the kernel kills; 0 if nowhere */
};

/* Finds the tree, and this process's cgroup in it. proc is "/proc" but in tests. */
void cgroup_locate(const char *proc, struct cgroup_tree *tree, char path[CGROUP_PATH_SIZE]);

/* One of a cgroup's files. 0 stands for "max", and for a file that is not there. */
uint64_t cgroup_read_number(const struct cgroup_tree *tree, const char *path, const char *name);
bool cgroup_write_number(const struct cgroup_tree *tree, const char *path, const char *name,
                         uint64_t number);

struct cgroup_limit cgroup_read_limit(const struct cgroup_tree *tree, const char *path);

/* The most that the cgroup ever held, page cache included. 0 if the kernel does not say. */
uint64_t cgroup_read_peak(const struct cgroup_tree *tree, const char *path);

/* A count that rises when this cgroup's own limit is about to cause a kill. Under v1 it also rises
 * when the limit only drops page cache. */
uint64_t cgroup_read_limit_hits(const struct cgroup_tree *tree, const char *path);

/* How many processes in or below the cgroup the kernel has killed for want of memory. */
uint64_t cgroup_read_kills(const struct cgroup_tree *tree, const char *path);
bool cgroup_counts_kills(const struct cgroup_tree *tree, const char *path);

/* Counts that rise while the cgroup is short of memory. A kernel may have either or neither. */
struct cgroup_pressure {
    bool has_waits, has_refaults;
    uint64_t waited_us; /* in which some of its processes waited for memory: PSI */
    uint64_t refaults;  /* file pages that were dropped, and read again */
};
struct cgroup_pressure cgroup_read_pressure(const struct cgroup_tree *tree, const char *path);

/* A descriptor that poll gives POLLPRI for, until it is read again, when the kernel kills in or
 * below the cgroup or it reaches a limit. -1 under v1. */
int cgroup_open_events(const struct cgroup_tree *tree, const char *path);

/* Calls back for each process in or below the cgroup. */
typedef void cgroup_visit_fn(pid_t pid, const char *path, void *context);
void cgroup_each_process(const struct cgroup_tree *tree, const char *path, cgroup_visit_fn *visit,
                         void *context);

/* Keeps a cgroup's files open, for readings many times a second. */
struct cgroup_gauge {
    int version;
    int total_fd, stat_fd, kernel_fd, swap_fd;
};

bool cgroup_gauge_open(struct cgroup_gauge *gauge, const struct cgroup_tree *tree,
                       const char *path);
bool cgroup_gauge_read(const struct cgroup_gauge *gauge, struct usage *usage);
void cgroup_gauge_close(struct cgroup_gauge *gauge);

#endif
