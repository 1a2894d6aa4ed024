/* The watcher. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/number.h"
#include "lib/watch/pace.h"

struct loop {
    struct watch *watch;
    struct pace pace;
    int wake_fd, signal_fd;
    bool must_quit;
    bool may_need_looks;
    uint64_t pause_us, refreshed_us;
    uint32_t signal_round;
};

/* Returns false if a kill came first. */
static bool read_gauges(struct loop *loop)
{
    struct watch *watch = loop->watch;
    struct gauge_reading readings[MAX_LIMITS];
    uint32_t level = state_lowest_level(watch->state);

    budget_begin(&loop->pace.gauges);
    gauges_read(watch, readings);
    budget_end(&loop->pace.gauges);

    /* Under cgroup v1 the count is a sum over every task's folder, too dear for each reading. */
    uint64_t limit = state_limit(watch->state);
    const struct gauge *last = &watch->state->gauges[level];
    /* A dying process's pages leave the statistics before they leave the total. */
    bool has_fallen = readings[level].fill + limit / 64 < last->fill ||
                      readings[level].usage.anonymous + limit / 64 < last->usage.anonymous;
    bool is_full = readings[level].fill + readings[level].usage.dirty > limit - limit / 8;
    if (has_fallen || (is_full && pace_allows_kill_check(&loop->pace, watch))) {
        budget_begin(&loop->pace.kills);
        bool is_pending = kills_are_pending(watch);
        budget_end(&loop->pace.kills);
        if (is_pending)
            return false;
    }
    gauges_note(watch, readings);
    triggers_check_limits(watch);
    return true;
}

static void survey(struct loop *loop)
{
    budget_begin(&loop->pace.census);
    pace_note_census(&loop->pace, loop->watch);
    watch_survey(loop->watch);
    census_forget_ended(loop->watch);
    budget_end(&loop->pace.census);
    loop->may_need_looks = true;
}

static void renew_looks(struct loop *loop)
{
    struct watch *watch = loop->watch;
    /* A few at a time, so that the gauges are not kept waiting. */
    uint64_t until_us = clock_now_us() + max(loop->pause_us, SHORTEST_PAUSE_US) / 4;

    while (loop->may_need_looks && clock_now_us() < until_us &&
           pace_allows_look(&loop->pace, watch)) {
        budget_begin(&loop->pace.looks);
        loop->may_need_looks = looks_renew_stalest(watch);
        budget_end(&loop->pace.looks);
    }
}

static int listen_for_requests(int spool, const char *step)
{
    struct spool_name name = spool_step_file(step, SPOOL_WAKE);

    unlinkat(spool, name.text, 0);
    mkfifoat(spool, name.text, 0600);
    return spool_open_file(spool, name.text, O_RDWR);
}

/* logind's RemoveIPC, or another job's epilog, may empty /dev/shm under us. */
static void restore_spool(struct loop *loop)
{
    struct watch *watch = loop->watch;
    const char *step = watch->state->plan.job.step;
    struct stat status;
    struct error err;

    if (fstat(watch->state_fd, &status) < 0 || status.st_nlink > 0 ||
        events_are_pending(watch->state) || census_is_step_over(watch))
        return;
    int spool = spool_enter(watch->spool_path, &err);
    int fd =
        spool_open_file(spool, spool_step_file(step, SPOOL_STATE).text, O_RDWR | O_CREAT | O_TRUNC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || !state_move(watch->state, fd)) {
        file_close(fd);
        file_close(spool);
        return;
    }
    file_close(watch->spool);
    file_close(watch->state_fd);
    file_close(loop->wake_fd);
    watch->spool = spool;
    watch->state_fd = fd;
    loop->wake_fd = listen_for_requests(spool, step);
    spool_unlock(spool);
}

/* So that `malt-dump status` need not start a step in a job that has little memory to spare. */
static void refresh_record(struct loop *loop)
{
    struct state *state = loop->watch->state;

    if (!state->trigger_counts[TRIGGER_FULL] || events_are_pending(state))
        loop->refreshed_us = loop->watch->now_us;
    else if (loop->watch->now_us > loop->refreshed_us + REFRESH_SECONDS * SECOND)
        events_add(loop->watch, TRIGGER_STATUS, state_lowest_level(state));
}

static void take_messages(struct loop *loop)
{
    struct watch *watch = loop->watch;
    struct signalfd_siginfo signal;
    char request;

    while (read(loop->wake_fd, &request, 1) == 1) {
        loop->must_quit |= request == REQUEST_QUIT;
        if (request != REQUEST_QUIT)
            survey(loop);
        if (request == REQUEST_SNAPSHOT)
            events_add(watch, TRIGGER_SNAPSHOT, state_lowest_level(watch->state));
    }
    /* Slurm signals every process of a step, so we get what the tasks get. */
    while (read(loop->signal_fd, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGTERM)
            watch->state->cancelled_us = watch->now_us;
        if ((watch->state->plan.options.signals & signal_bit((int)signal.ssi_signo)) &&
            (pid_t)signal.ssi_pid != getpid())
            triggers_signal_arrived(watch, (int)signal.ssi_signo, watch->now_us,
                                    &loop->signal_round);
    }
}

static void turn(struct loop *loop)
{
    struct watch *watch = loop->watch;
    bool is_calm = gauges_need_census(watch) || read_gauges(loop);

    if (!is_calm || loop->must_quit || watch->unexplained_kill_us ||
        pace_wait_for_census_us(&loop->pace, watch) == 0) {
        survey(loop);
        restore_spool(loop);
        refresh_record(loop);
    }
    pace_note_reading(&loop->pace, watch);
    events_serve(watch);
    if (is_calm && !watch->unexplained_kill_us) {
        looks_follow_inputs(watch);
        looks_renew_at_new_highs(watch);
    }
    renew_looks(loop);
}

static void run_loop(struct loop *loop)
{
    struct watch *watch = loop->watch;

    for (turn(loop); !loop->must_quit && !census_is_step_over(watch); turn(loop)) {
        struct pollfd sources[] = {{loop->wake_fd, POLLIN, 0}, {loop->signal_fd, POLLIN, 0}};

        loop->pause_us = pace_pause_us(&loop->pace, watch);
        int ready = poll(sources, ARRAY_LENGTH(sources),
                         (int)(round_up(loop->pause_us, MILLISECOND) / MILLISECOND));
        watch->now_us = clock_now_us();
        if (ready > 0)
            take_messages(loop);
    }
    events_drain(watch);
    take_messages(loop);
}

/* We were forked from the first task, and are not to compete for the CPUs that it is bound to. */
static void leave_binding(void)
{
    enum { MAX_CPUS = 8192 };
    cpu_set_t all[MAX_CPUS / CPU_SETSIZE];

    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
}

int watch_step(const char *spool_path, const char *step, struct error *err)
{
    int spool = spool_open(spool_path, err);
    int state_fd = spool_open_file(spool, spool_step_file(step, SPOOL_STATE).text, O_RDWR);
    struct loop loop = {0};
    sigset_t all;

    if (spool < 0)
        return -1;
    if (state_fd < 0 || flock(state_fd, LOCK_EX | LOCK_NB) < 0)
        return 0; /* the step is over, and the finisher was quicker */
    loop.watch = watch_open(spool_path, spool, state_fd, err);
    if (!loop.watch)
        return -1;
    if (loop.watch->state->is_concluded)
        return 0;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    umask(077);
    loop.watch->state->watcher = getpid();
    leave_binding();
    loop.signal_fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    loop.wake_fd = listen_for_requests(spool, step);
    survey(&loop);
    if (chdir("/") < 0 || !freopen("/dev/null", "w", stdout))
        return error_set(err, "cannot detach: %s", strerror(errno));

    run_loop(&loop);
    loop.watch->state->outlived_tasks = true;
    return 0;
}
