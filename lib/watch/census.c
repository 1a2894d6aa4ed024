/* The step's processes: those in its cgroup or, where it has none, the tasks' descendants. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/watch/watch_private.h"

/* An ended process is kept this long, if it was of any size, in case the step then fails. */
enum { KEEPING_SECONDS = 30, MIN_KEPT = 32, SIZE_WORTH_KEEPING = 1000 };

static struct watched *find_alive(const struct watch *watch, pid_t pid)
{
    size_t slot;

    if (!map_find(&watch->slots_by_pid, (uint64_t)pid, &slot))
        return NULL;
    struct watched *process = &watch->state->processes[slot];
    return process->role != ROLE_NONE && process->pid == pid && process->is_alive ? process : NULL;
}

static void index_alive(struct watch *watch)
{
    map_clear(&watch->slots_by_pid);
    EACH_WATCHED (process, watch->state) {
        if (process->role != ROLE_NONE && process->is_alive)
            map_intern(&watch->slots_by_pid, (uint64_t)process->pid, slot_of(watch, process));
    }
}

static struct watched *add(struct watch *watch, pid_t pid)
{
    struct watched *process = state_free_slot(watch->state, watch->state_fd);

    if (!process) {
        watch->state->unlisted_processes++;
        return NULL;
    }
    *process = (struct watched){.role = ROLE_JOB, .pid = pid, .rank = -1};
    watch->status_fds[slot_of(watch, process)] = watch->ledger_fds[slot_of(watch, process)] = -1;
    return process;
}

struct watched *census_add_unseen(struct watch *watch, pid_t pid)
{
    struct watched *process = add(watch, pid);

    if (process) {
        process->status.inner_pid = pid;
        process->gone_us = watch->now_us;
    }
    return process;
}

static enum role role_of(const char *name)
{
    if (strcmp(name, "slurmstepd") == 0)
        return ROLE_SCHEDULER;
    return strcmp(name, "malt-dump") == 0 || strcmp(name, WITNESS_NAME) == 0 ? ROLE_OURS : ROLE_JOB;
}

/* It is new to us, or runs another program now. */
static void identify(struct watched *process)
{
    const char *name = process->status.name;

    proc_read_origin(process->pid, &process->origin);
    process->scan = (struct page_scan){0};
    process->highest_scanned = 0;
    if (role_of(name) != ROLE_JOB) {
        if (!process->is_task)
            process->role = role_of(name);
        return;
    }
    process->role = ROLE_JOB;
    proc_read_command(process->pid, process->command, sizeof process->command);
    if (!process->command[0])
        text_copy(process->command, sizeof process->command, name);
    if (!process->is_task)
        process->rank = proc_read_rank(process->pid);
}

static void mark_gone(struct watch *watch, struct watched *process)
{
    process->is_alive = false;
    process->gone_us = watch->now_us;
    file_close(watch->status_fds[slot_of(watch, process)]);
    watch->status_fds[slot_of(watch, process)] = -1;
}

static void update(struct watch *watch, struct watched *process)
{
    struct proc_status status = {0};
    bool exists = proc_reread_status(watch->status_fds[slot_of(watch, process)], &status);

    process->was_sigkilled |= status.killed;
    process->dumps_core |= status.dumps_core;
    process->status.inner_pid = status.inner_pid ? status.inner_pid : process->status.inner_pid;
    if (!exists || status.ended) {
        mark_gone(watch, process);
        return;
    }
    if (status.killed || status.memory.resident == 0)
        return; /* its memory is going, and the last figures are the ones that matter */

    bool is_other_program = strcmp(status.name, process->status.name) != 0 ||
                            status.code_size != process->status.code_size;
    process->status = status;
    process->seen_us = watch->now_us;
    if (is_other_program)
        identify(process);
    if (status.memory.locked > 0)
        process->lock_limit = proc_read_limit(process->pid, "Max locked memory");
    history_record(&process->resident_history, excess(watch->now_us, process->origin.started_us),
                   status.memory.resident);
    history_record(&process->anonymous_history, excess(watch->now_us, process->origin.started_us),
                   status.memory.anonymous);
    history_record(&process->virtual_history, excess(watch->now_us, process->origin.started_us),
                   status.memory.virtual_size);
}

struct watched *census_track(struct watch *watch, pid_t pid)
{
    struct watched *process = find_alive(watch, pid);
    struct proc_status status;

    if (process)
        return process;
    int fd = proc_open(pid, "status");
    if (!proc_reread_status(fd, &status) || status.ended || !(process = add(watch, pid))) {
        file_close(fd);
        return NULL;
    }
    process->is_alive = true;
    process->parent = status.parent;
    proc_read_origin(pid, &process->origin);
    watch->status_fds[slot_of(watch, process)] = fd;
    if (map_intern(&watch->slots_by_pid, (uint64_t)pid, slot_of(watch, process)) !=
        slot_of(watch, process))
        index_alive(watch); /* the pid has been used before */
    update(watch, process);

    /* Until a look says otherwise, a forked child's pages are its parent's. */
    const struct watched *parent = find_alive(watch, status.parent);
    if (process->origin.forked && parent)
        process->scan.inherited = min(status.memory.anonymous, parent->status.memory.anonymous);
    return process;
}

static void note_cgroup(const struct watch *watch, struct watched *process, const char *path)
{
    const char *step_cgroup = watch->state->plan.limits.step_cgroup;

    if (watch->state->plan.owns_cgroup && path_is_within(path, step_cgroup))
        text_copy(process->cgroup, sizeof process->cgroup, path + strlen(step_cgroup));
}

static void add_task(struct watch *watch, struct task_entry *task)
{
    struct proc_origin origin;
    bool is_there = proc_read_origin(task->pid, &origin) && origin.started_us <= task->started_us;
    struct watched *process = is_there ? census_track(watch, task->pid) : NULL;

    EACH_WATCHED (known, watch->state) {
        if (!process && known->role != ROLE_NONE && known->pid == task->pid)
            process = known;
    }
    if (!process && !(process = census_add_unseen(watch, task->pid)))
        return;
    task->command[sizeof task->command - 1] = task->cgroup[sizeof task->cgroup - 1] = '\0';
    task->cpus[sizeof task->cpus - 1] = '\0';
    process->role = ROLE_JOB;
    process->is_task = true;
    process->rank = task->rank;
    if (!process->command[0])
        text_copy(process->command, sizeof process->command, task->command);
    if (!process->seen_us) {
        process->origin.started_us = task->started_us;
        text_copy(process->status.cpus, sizeof process->status.cpus, task->cpus);
    }
    note_cgroup(watch, process, task->cgroup);
}

static void read_new_tasks(struct watch *watch)
{
    struct state *state = watch->state;
    struct task_entry task;

    while (state->tasks_read < state->plan.job.local_tasks &&
           pread(watch->tasks_fd, &task, sizeof task, (off_t)(state->tasks_read * sizeof task)) ==
               sizeof task) {
        add_task(watch, &task);
        state->tasks_read++;
    }
}

static void found_in_cgroup(pid_t pid, const char *path, void *watch)
{
    struct watched *process = census_track(watch, pid);

    if (process)
        note_cgroup(watch, process, path);
}

static void found_child(pid_t pid, void *watch)
{
    census_track(watch, pid);
}

static void discover(struct watch *watch)
{
    const struct plan *plan = &watch->state->plan;

    if (plan->owns_cgroup) {
        cgroup_each_process(&plan->limits.tree, plan->limits.step_cgroup, found_in_cgroup, watch);
        return;
    }
    /* A child that takes an earlier slot has its own children found the next time. */
    EACH_WATCHED (process, watch->state) {
        if (process->role == ROLE_JOB && process->is_alive)
            proc_each_child(process->pid, found_child, watch);
    }
}

void census_take(struct watch *watch)
{
    char **names;
    size_t count;

    /* First, so that the process of each of these ledgers is found below, if it is still there. */
    ledgers_list(watch, &names, &count);
    watch->state->unlisted_processes = 0;
    EACH_WATCHED (process, watch->state) {
        if (process->role != ROLE_NONE && process->is_alive)
            update(watch, process);
    }
    index_alive(watch);
    read_new_tasks(watch);
    discover(watch);
    EACH_WATCHED (process, watch->state) {
        if (process->role == ROLE_JOB && !process->is_judged)
            ledgers_refresh(watch, process);
    }
    ledgers_adopt(watch, names, count);
    EACH_WATCHED (process, watch->state) {
        watch->state->missed_an_end |= process->role == ROLE_JOB && !process->is_alive &&
                                       (process->is_task || !process->origin.forked) &&
                                       !process->ledger[0];
    }
}

void census_resume(struct watch *watch)
{
    EACH_WATCHED (process, watch->state) {
        size_t slot = slot_of(watch, process);
        struct proc_origin origin;

        watch->status_fds[slot] = process->is_alive ? proc_open(process->pid, "status") : -1;
        watch->ledger_fds[slot] = process->role == ROLE_JOB && process->ledger[0]
                                      ? spool_open_file(watch->spool, process->ledger, O_RDONLY)
                                      : -1;
        if (process->is_alive && (!proc_read_origin(process->pid, &origin) ||
                                  origin.started_us != process->origin.started_us))
            mark_gone(watch, process);
    }
}

static uint64_t size_at_peak(const struct watched *process)
{
    return max(process->totals.peak_bytes, process->status.memory.anonymous);
}

static bool is_worth_keeping(const struct watch *watch, const struct watched *process)
{
    const struct plan *plan = &watch->state->plan;

    if (process->role != ROLE_JOB)
        return false;
    if (plan->options.on_exit)
        return process->is_task || process->ledger[0];
    /* Only another node's failure, or a scheduler's kill, can still be about it. */
    return watch->now_us - process->gone_us < KEEPING_SECONDS * SECOND &&
           !(watched_has_exit_record(process) && process->totals.exit_status == 0) &&
           (process->is_task ||
            size_at_peak(process) > state_limit(watch->state) / SIZE_WORTH_KEEPING);
}

static void forget(struct watch *watch, struct watched *process)
{
    ledgers_remove(watch, process);
    process->role = ROLE_NONE;
}

static int by_worth(const void *a, const void *b)
{
    const struct watched *first = *(struct watched *const *)a;
    const struct watched *second = *(struct watched *const *)b;
    int order = descending(first->is_task, second->is_task);

    return order ? order : descending(size_at_peak(first), size_at_peak(second));
}

void census_forget_ended(struct watch *watch)
{
    const struct job *job = &watch->state->plan.job;
    uint64_t needed_since = UINT64_MAX;
    uint32_t pending_bits = 0;
    struct watched **kept = NULL;
    size_t count = 0;

    for (uint32_t slot = 0; slot < EVENT_SLOTS; slot++) {
        const struct event *event = &watch->state->events[slot];

        if (event->number && !event->is_done) {
            pending_bits |= 1U << slot;
            needed_since = min(needed_since, event->since_us);
        }
    }
    EACH_WATCHED (process, watch->state) {
        bool is_needed = (process->event_bits & pending_bits) ||
                         (process->gone_us >= needed_since && is_worth_keeping(watch, process));

        if (process->role == ROLE_NONE || process->is_alive || is_needed ||
            (process->role == ROLE_JOB && !process->is_judged))
            continue;
        if (is_worth_keeping(watch, process))
            *ARRAY_PUSH(kept, count) = process;
        else
            forget(watch, process);
    }
    ARRAY_SORT(kept, count, by_worth);
    for (size_t i = MIN_KEPT + max(job->local_tasks, job->cpus); i < count; i++)
        forget(watch, kept[i]);
    free(kept);
}

bool census_is_step_over(const struct watch *watch)
{
    enum { PATIENCE_SECONDS = 60 };
    const struct state *state = watch->state;

    EACH_WATCHED (process, state) {
        if (process->role == ROLE_JOB && process->is_alive)
            return false;
    }
    /* A task may fail before it has added itself. */
    return state->tasks_read >= state->plan.job.local_tasks ||
           watch->now_us - state->plan.started_us > PATIENCE_SECONDS * SECOND;
}
