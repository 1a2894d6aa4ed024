#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/number.h"
#include "lib/watch/publish.h"
#include "lib/watch/watch_private.h"

/* Of the plugin's FINISHER_SECONDS. The rest is for the verdict and for clearing up. */
enum { WATCHER_SECONDS = 10, DYING_SECONDS = 3, DUMP_SECONDS = FINISHER_SECONDS - 8 };

/* The lock is free once the watcher and its dumps are gone. One that hangs is ended. */
static void take_over(int spool, int state_fd, const char *step)
{
    uint64_t deadline = clock_now_us() + WATCHER_SECONDS * SECOND;
    bool is_asked = false;
    pid_t watcher = 0;

    for (uint64_t pause = 100; flock(state_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         pause = min(2 * pause, 5 * MILLISECOND)) {
        is_asked = is_asked || watch_request(spool, step, REQUEST_QUIT);
        if (clock_now_us() > deadline + SECOND)
            return;
        if (clock_now_us() > deadline && !watcher && watch_request(spool, step, REQUEST_QUIT) &&
            pread(state_fd, &watcher, sizeof watcher, offsetof(struct state, watcher)) ==
                sizeof watcher &&
            watcher > 1)
            kill(watcher, SIGKILL);
        usleep((useconds_t)pause);
    }
}

static bool is_anyone_dying(const struct state *state)
{
    EACH_WATCHED (process, state) {
        if (process->role == ROLE_JOB && process->is_alive && process->was_sigkilled)
            return true;
    }
    return false;
}

/* A killed process stays until its memory is freed, and is judged only then. */
static void survey_after_deaths(struct watch *watch)
{
    uint64_t deadline = clock_now_us() + DYING_SECONDS * SECOND;

    for (watch_survey(watch); is_anyone_dying(watch->state) && clock_now_us() < deadline;
         watch_survey(watch))
        usleep(10 * MILLISECOND);
}

static void add_exit(struct watch *watch)
{
    const struct state *state = watch->state;
    struct event *event = events_add(watch, TRIGGER_EXIT, state_lowest_level(state));

    if (event && (state->ending != ENDED_WELL || state->missed_an_end))
        text_copy(event->detail, sizeof event->detail,
                  state->ending != ENDED_WELL ? DETAIL_FAILED : DETAIL_UNSEEN);
}

static void conclude(struct watch *watch)
{
    struct state *state = watch->state;

    for (size_t slot = 0; slot < EVENT_SLOTS; slot++)
        state->events[slot].attempts = 0;
    survey_after_deaths(watch);
    takedowns_judge(watch);
    if (state->plan.options.on_exit && !state->trigger_counts[TRIGGER_EXIT])
        add_exit(watch);
    if (state->ending != ENDED_WELL)
        peers_offer_dump(watch);
    events_drain(watch);
}

static void relay(const char *name, void *argument)
{
    const struct watch *watch = argument;
    const struct plan *plan = &watch->state->plan;
    char folder[FOLDER_SIZE];
    ssize_t length = readlinkat(watch->spool, name, folder, sizeof folder - 1);

    folder[length < 0 ? 0 : length] = '\0';
    publish_verdict(&(struct publication){plan->job.id,
                                          name + strlen(SPOOL_RELAY_PREFIX),
                                          {folder, plan->fallback_dir},
                                          plan->workdir,
                                          stderr,
                                          watch->deadline_us,
                                          plan->job.started_at});
    unlinkat(watch->spool, name, 0);
}

static void publish(struct watch *watch)
{
    struct state *state = watch->state;
    const struct plan *plan = &state->plan;
    bool is_batch = strcmp(plan->job.step, BATCH_STEP) == 0;

    if (is_batch)
        spool_each(watch->spool, SPOOL_RELAY_PREFIX, relay, watch);
    if (!state->written.tag[0] || state->is_published)
        return;
    dump_write_last_record(watch);
    /* srun writes the step's verdict again, over all nodes, if it gets the chance. */
    if (state->written.last_trigger != TRIGGER_PEER &&
        speakers_include(state, state->written.has_failure, false))
        publish_verdict(&(struct publication){plan->job.id,
                                              plan->job.step,
                                              {state->written.folder},
                                              plan->workdir,
                                              plan->prints_verdict ? stderr : NULL,
                                              watch->deadline_us,
                                              plan->job.started_at});
    state->is_published = true;
}

static void remove_ledgers(struct watch *watch)
{
    EACH_WATCHED (process, watch->state) {
        if (process->role != ROLE_NONE)
            ledgers_remove(watch, process);
    }
}

int watch_finish(const char *spool_path, const char *step, enum ending ending, struct error *err)
{
    uint64_t deadline = clock_now_us() + DUMP_SECONDS * SECOND;
    int spool = spool_open(spool_path, err);
    int state_fd = spool_open_file(spool, spool_step_file(step, SPOOL_STATE).text, O_RDWR);
    struct watch *watch = NULL;
    uint32_t told = ending;

    if (spool < 0)
        return 0; /* the first task has said why there is none */
    umask(077);
    if (state_fd >= 0) {
        /* Before the watcher's last look, which has a use for it. */
        if (lseek(state_fd, 0, SEEK_END) >= (off_t)sizeof(struct state) &&
            pwrite(state_fd, &told, sizeof told, offsetof(struct state, ending)) < 0)
            error_set(err, "%s", strerror(errno));
        take_over(spool, state_fd, step);
        watch = watch_open(spool_path, spool, state_fd, err);
    }
    if (watch) {
        watch->is_finisher = true;
        watch->deadline_us = deadline;
        watch->state->ending = ending;
        /* The job may have had no home of its own. Whoever recovers it looks in theirs. */
        if (ending == ENDED_UNSEEN)
            plan_fall_back_on(getenv("HOME"), &watch->state->plan);
        if (!watch->state->is_concluded)
            conclude(watch);
        watch->state->is_concluded = true;
        publish(watch);
        remove_ledgers(watch);
    }
    spool_leave(spool, spool_path, step);
    return watch || state_fd < 0 ? 0 : -1;
}
