#ifndef MALT_DUMP_WATCH_WATCH_PRIVATE_H
#define MALT_DUMP_WATCH_WATCH_PRIVATE_H

#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/state/state.h"
#include "lib/watch/watch.h"

struct watch {
    struct state *state;
    const char *spool_path;
    int spool, state_fd, tasks_fd;
    bool is_finisher;
    bool is_moving; /* the use of the limit changed between the last two censuses */
    uint64_t now_us;
    uint64_t deadline_us; /* of the finisher */
    struct cgroup_gauge cgroups[MAX_LIMITS];
    int status_fds[MAX_WATCHED], ledger_fds[MAX_WATCHED];
    pid_t dump_children[EVENT_SLOTS];
    struct map slots_by_pid, foreign_ledgers;
    uint64_t unexplained_kill_us; /* since when the count has been up with no victim in sight */
    uint64_t process_headroom;    /* bytes to the nearest per-process threshold */
    uint32_t ledgers_removed;     /* by the last census */
};

static inline size_t slot_of(const struct watch *watch, const struct watched *process)
{
    return (size_t)(process - watch->state->processes);
}

/* watch.c: opens a step's files, and the cgroups. The caller has the state's lock. */
struct watch *watch_open(const char *spool_path, int spool, int state_fd, struct error *err);

/* A census, and all that follows from it. */
void watch_survey(struct watch *watch);

/* census.c: brings the list of processes up to date. */
void census_resume(struct watch *watch);
void census_take(struct watch *watch);
struct watched *census_track(struct watch *watch, pid_t pid);
struct watched *census_add_unseen(struct watch *watch, pid_t pid);
void census_forget_ended(struct watch *watch);
bool census_is_step_over(const struct watch *watch);

/* ledgers.c: matches the spool's ledgers with processes. */
void ledgers_list(const struct watch *watch, char ***names, size_t *count);
void ledgers_adopt(struct watch *watch, char **names, size_t count);
void ledgers_refresh(struct watch *watch, struct watched *process);
void ledgers_remove(struct watch *watch, struct watched *process);

/* looks.c: returns false if no process needed one. */
bool looks_renew_stalest(struct watch *watch);
void looks_renew_at_new_highs(struct watch *watch);
void looks_follow_inputs(struct watch *watch);

/* gauges.c: the use of each limit. */
struct gauge_reading {
    struct usage usage;
    uint64_t fill;
    bool is_valid;
};
void gauges_read(struct watch *watch, struct gauge_reading readings[MAX_LIMITS]);
void gauges_note(struct watch *watch, const struct gauge_reading readings[MAX_LIMITS]);
void gauges_note_slow_figures(struct watch *watch);
bool gauges_need_census(const struct watch *watch);

/* triggers.c */
void triggers_check_limits(struct watch *watch);
void triggers_check_processes(struct watch *watch);
void triggers_signal_arrived(struct watch *watch, int number, uint64_t earliest_us,
                             uint32_t *round_of_source);
uint64_t triggers_limit_headroom(const struct watch *watch);
bool triggers_need_polling(const struct options *options);

/* kills.c: true if the kernel's count is up. After a census it also finds the victims. */
bool kills_are_pending(struct watch *watch);
void kills_judge(struct watch *watch);

/* failures.c: processes that ended after a refusal. */
void failures_judge_ended(struct watch *watch);

/* takedowns.c: in the finisher, a step that something other than the kernel killed whole. */
void takedowns_judge(struct watch *watch);

/* events.c: an event waits in the state until a child process has written its dump. */
struct event *events_add(struct watch *watch, enum trigger trigger, uint32_t level);
void events_involve(const struct event *event, struct watched *process);
void events_serve(struct watch *watch);
bool events_are_pending(const struct state *state);
void events_drain(struct watch *watch);

/* dump.c: runs in that child. copy is the state as it was at the fork. */
void dump_write(struct watch *watch, struct state *copy, struct event *event);
void dump_write_last_record(struct watch *watch);

/* peers.c */
void peers_offer_dump(struct watch *watch);
void peers_mark_failure(const struct state *state);
bool peers_await_failure_mark(const struct state *state, uint64_t patience_us);

/* speakers.c */
bool speakers_include(struct state *state, bool of_failure, bool may_touch_folder);

/* slurm.c: what only the controller knows. */
void slurm_complete_job(struct job *job);
bool slurm_config_mentions(const char *word);

#endif
