/* The job's steps share one spool. Each watcher holds its own processes' ledgers open, since a
 * site's clean-up may delete them, and removes them when they are of no more use. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/watch/watch_private.h"

enum { MAX_REMEMBERED = 16384 };

struct listing {
    struct map known;
    const struct map *foreign;
    char **names;
    size_t count;
};

static uint64_t key_of(const char *name)
{
    return hash_text(0, name);
}

static void list_if_new(const char *name, void *argument)
{
    struct listing *listing = argument;
    size_t unused;

    if (!map_find(&listing->known, key_of(name), &unused) &&
        !map_find(listing->foreign, key_of(name), &unused))
        *ARRAY_PUSH(listing->names, listing->count) = memory_string(name);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void ledgers_list(const struct watch *watch, char ***names, size_t *count)
{
    struct listing listing = {.foreign = &watch->foreign_ledgers};

    EACH_WATCHED (process, watch->state) {
        if (process->role != ROLE_NONE && process->ledger[0])
            map_intern(&listing.known, key_of(process->ledger), 0);
    }
    spool_each(watch->spool, LEDGER_PREFIX, list_if_new, &listing);
    ARRAY_SORT(listing.names, listing.count, by_name); /* a process's programs in their order */
    map_clear(&listing.known);
    *names = listing.names;
    *count = listing.count;
}

void ledgers_remove(struct watch *watch, struct watched *process)
{
    if (process->ledger[0])
        watch->ledgers_removed += unlinkat(watch->spool, process->ledger, 0) == 0;
    file_close(watch->ledger_fds[slot_of(watch, process)]);
    watch->ledger_fds[slot_of(watch, process)] = -1;
    process->ledger[0] = '\0';
    process->totals = (struct ledger_status){0};
    process->failure.count = process->signals_seen = 0;
}

/* An exec that fails takes its mark back, and the search of PATH may try many. */
static bool has_left_for_good(const struct watch *watch, const struct ledger_header *header,
                              bool is_alive)
{
    return header->status.end == LEDGER_EXECED &&
           (!is_alive ||
            header->identity.started_us + header->status.ended_us + SECOND < watch->now_us);
}

/* They are later than any that we saw. */
static void take_last_figures(struct watched *process, const struct ledger_status *status)
{
    struct proc_memory *memory = &process->status.memory;

    memory->anonymous = status->anonymous_bytes;
    memory->resident = status->anonymous_bytes + status->file_bytes + memory->shared;
    memory->peak_resident = status->peak_resident_bytes;
    memory->peak_virtual = status->peak_virtual_bytes;
    memory->locked = status->locked_bytes;
    process->lock_limit = status->lock_limit;
}

void ledgers_refresh(struct watch *watch, struct watched *process)
{
    struct ledger_header header;

    if (!process->ledger[0] ||
        !ledger_read_header(watch->ledger_fds[slot_of(watch, process)], &header))
        return;
    if (has_left_for_good(watch, &header, process->is_alive)) {
        ledgers_remove(watch, process);
        return;
    }
    process->totals = header.status;
    process->failure.count = header.failure.count;
    process->failure.call = header.failure.call;
    process->failure.time_us = header.failure.time_us;
    process->failure.clearing_us = header.failure.clearing_us;
    process->failure.later_bytes = header.failure.later_bytes;
    if (header.status.end == LEDGER_EXITED && header.status.peak_resident_bytes > 0)
        take_last_figures(process, &header.status);
}

/* A process knows itself by the pid of its own namespace, which another container may use too. */
static struct watched *find_process(const struct watch *watch, pid_t inner_pid, uint64_t started_us)
{
    struct watched *found = NULL;

    EACH_WATCHED (process, watch->state) {
        bool was_there = process->origin.started_us <= started_us &&
                         (process->is_alive || process->gone_us >= started_us);

        if (process->role != ROLE_NONE && was_there &&
            (process->status.inner_pid ? process->status.inner_pid : process->pid) == inner_pid &&
            (!found || process->origin.started_us > found->origin.started_us))
            found = process;
    }
    return found;
}

/* The cgroup decides where there is one: MPICH gives its ranks the batch step's variables. */
static bool is_this_steps(const struct plan *plan, const struct ledger_identity *identity)
{
    if (plan->owns_cgroup && limits_job_contains(&plan->limits, identity->cgroup))
        return path_is_within(identity->cgroup, plan->limits.step_cgroup);
    return strcmp(identity->step, plan->job.step) == 0;
}

/* It may have left its parent before we saw it, or be gone already. */
static struct watched *add_process(struct watch *watch, const struct ledger_identity *identity)
{
    const struct plan *plan = &watch->state->plan;
    struct proc_origin origin;
    struct stat owner;
    int fd = plan->owns_cgroup ? -1 : proc_open(identity->pid, "");
    bool is_there = fd >= 0 && fstat(fd, &owner) == 0 && owner.st_uid == geteuid() &&
                    proc_read_origin(identity->pid, &origin) &&
                    origin.started_us <= identity->started_us;
    struct watched *process = is_there ? census_track(watch, identity->pid) : NULL;

    file_close(fd);
    if (process || !(process = census_add_unseen(watch, identity->pid)))
        return process;
    process->origin =
        (struct proc_origin){.started_us = identity->started_us, .forked = identity->forked};
    process->parent = identity->parent;
    if (plan->owns_cgroup && path_is_within(identity->cgroup, plan->limits.step_cgroup))
        text_copy(process->cgroup, sizeof process->cgroup,
                  identity->cgroup + strlen(plan->limits.step_cgroup));
    return process;
}

static bool attach(struct watch *watch, struct watched *process, const char *name, int fd,
                   uint64_t started_us)
{
    if (process->ledger[0] && process->ledger_started_us > started_us) {
        unlinkat(watch->spool, name, 0); /* of a program that it ran before */
        return false;
    }
    ledgers_remove(watch, process);
    text_copy(process->ledger, sizeof process->ledger, name);
    process->ledger_started_us = started_us;
    process->is_judged = false;
    watch->ledger_fds[slot_of(watch, process)] = fd;
    ledgers_refresh(watch, process);
    return true;
}

/* It is being made, or was overwritten, or its process was killed while making it. */
static bool adopt_unreadable(struct watch *watch, const char *name, int fd)
{
    char *end;
    pid_t pid = (pid_t)strtol(name + strlen(LEDGER_PREFIX), &end, 10);
    uint64_t started_us = *end ? strtoull(end + 1, NULL, 10) : 0;
    struct watched *process = find_process(watch, pid, started_us);
    struct stat status;

    if (process && process->role == ROLE_JOB)
        return attach(watch, process, name, fd, started_us);
    if (fstat(fd, &status) == 0 && status.st_ctime + 60 < time(NULL) && pid > 0 &&
        kill(pid, 0) < 0 && errno == ESRCH)
        unlinkat(watch->spool, name, 0);
    return false;
}

static bool adopt(struct watch *watch, const char *name, int fd)
{
    struct ledger_header header;
    const struct ledger_identity *identity = &header.identity;

    if (!ledger_read_header(fd, &header))
        return adopt_unreadable(watch, name, fd);

    struct watched *process = find_process(watch, identity->pid, identity->started_us);
    if (!process && !is_this_steps(&watch->state->plan, identity)) {
        if (watch->foreign_ledgers.count == MAX_REMEMBERED)
            map_clear(&watch->foreign_ledgers);
        map_intern(&watch->foreign_ledgers, key_of(name), 0);
        return false;
    }
    if (!process)
        process = add_process(watch, identity);
    if (!process || process->role != ROLE_JOB) {
        /* Ours, or one too many to follow. */
        if (process || header.status.end != LEDGER_RUNNING)
            unlinkat(watch->spool, name, 0);
        return false;
    }
    if (header.status.end != LEDGER_EXECED || !process->command[0]) {
        text_copy(process->command, sizeof process->command, identity->command);
        process->origin.forked = identity->forked; /* we may have seen it only before its exec */
        process->rank = identity->rank >= 0 || !process->is_task ? identity->rank : process->rank;
    }
    return attach(watch, process, name, fd, identity->started_us);
}

void ledgers_adopt(struct watch *watch, char **names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool fits = strlen(names[i]) < sizeof((struct watched *)0)->ledger;
        int fd = fits ? spool_open_file(watch->spool, names[i], O_RDONLY) : -1;

        if (fd >= 0 && !adopt(watch, names[i], fd))
            file_close(fd);
        free(names[i]);
    }
    free(names);
}
