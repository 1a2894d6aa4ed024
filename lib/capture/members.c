#include "lib/capture/members.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/launch/spool.h"

struct gathering {
    struct capture *capture;
    struct state *own;
    const int *ledger_fds;
    int spool;
    const struct event *event;
};

static bool is_about(const struct gathering *gathering, const struct state *state,
                     const struct watched *watched)
{
    return state == gathering->own && gathering->event->number > 0 &&
           (watched->event_bits >> gathering->event->number % EVENT_SLOTS & 1);
}

static bool belongs(const struct gathering *gathering, const struct state *state,
                    const struct watched *watched)
{
    enum trigger trigger = gathering->event->trigger;
    bool looks_back = trigger == TRIGGER_EXIT || trigger == TRIGGER_PEER;

    if (watched->is_alive || is_about(gathering, state, watched) ||
        (looks_back && state == gathering->own))
        return true;
    /* It was there at the event, and has been cut down since, as under srun -K. */
    return watched->gone_us >= gathering->event->since_us && watched->ledger[0] &&
           !(watched_has_exit_record(watched) && watched->totals.exit_status == 0 &&
             watched->ledger_started_us + watched->totals.ended_us < gathering->event->time_us);
}

/* The watchers' figures can be seconds old. */
static int refresh(struct watched *watched)
{
    int fd = watched->is_alive ? proc_open(watched->pid, "status") : -1;
    struct proc_origin origin;
    struct proc_status status;

    if (fd < 0 || !proc_read_origin(watched->pid, &origin) ||
        origin.started_us != watched->origin.started_us || !proc_reread_status(fd, &status) ||
        status.killed || status.memory.resident == 0) {
        file_close(fd);
        return -1;
    }
    watched->status = status;
    return fd;
}

static void take_if_its_own(const char *name, void *argument)
{
    struct watched *watched = argument;
    uint64_t started_us = strtoull(strrchr(name, '-') + 1, NULL, 10);

    if (started_us >= max(watched->origin.started_us, watched->ledger_started_us) &&
        text_copy(watched->ledger, sizeof watched->ledger, name))
        watched->ledger_started_us = started_us;
}

/* On a busy node a process can make its ledger, and grow large, after the watcher's last look. */
static void find_new_ledger(int spool, struct watched *watched)
{
    char prefix[32];

    text_format(prefix, sizeof prefix, LEDGER_PREFIX "%d-", (int)watched->pid);
    if (watched->is_alive && !watched->ledger[0] &&
        (!watched->status.inner_pid || watched->status.inner_pid == watched->pid))
        spool_each(spool, prefix, take_if_its_own, watched);
}

static void add_member(const struct gathering *gathering, const struct state *state,
                       struct watched *watched, bool is_outside)
{
    struct capture *capture = gathering->capture;
    struct member *member = ARRAY_PUSH(capture->members, capture->member_count);
    int held_open = state == gathering->own && gathering->ledger_fds
                        ? gathering->ledger_fds[watched - state->processes]
                        : -1;
    bool is_subject = is_about(gathering, state, watched);
    bool is_victim = is_subject && trigger_is_failure(gathering->event->trigger);

    *member = (struct member){.state = state,
                              .watched = watched,
                              .ledger_fd = held_open,
                              .status_fd = refresh(watched),
                              .is_subject = is_subject && !is_victim,
                              .is_outside = is_outside};
    find_new_ledger(gathering->spool, watched);
    if (member->ledger_fd < 0 && watched->ledger[0])
        member->ledger_fd = spool_open_file(gathering->spool, watched->ledger, O_RDONLY);
    member->fate = is_victim ? (enum fate)clamp(watched->fate, FATE_MAYBE_VICTIM, FATE_VICTIM)
                   : watched->is_alive ? FATE_RUNNING
                                       : FATE_ENDED;
    member->held = watched_own_bytes(watched);
}

static void add_step(const struct gathering *gathering, struct state *state)
{
    const struct limit *limit = &gathering->own->plan.limits.levels[gathering->event->level];
    bool is_outside = state != gathering->own && limit->scope != SCOPE_JOB;
    struct dump *dump = &gathering->capture->dump;

    dump->unlisted_processes += state->unlisted_processes;
    EACH_WATCHED (watched, state) {
        uint64_t counted = watched->is_alive && !is_outside ? watched->status.memory.anonymous : 0;

        if (watched->role == ROLE_JOB && belongs(gathering, state, watched))
            add_member(gathering, state, watched, is_outside);
        else if (watched->role == ROLE_OURS)
            dump->own += counted;
        else if (watched->role == ROLE_SCHEDULER &&
                 (limit->scope == SCOPE_JOB || state->plan.limits.tree.version == 1))
            dump->scheduler += counted;
    }
}

static void add_other_step(const char *name, void *argument)
{
    const struct gathering *gathering = argument;

    if (!text_ends_with(name, SPOOL_STATE) ||
        strcmp(name, spool_step_file(gathering->own->plan.job.step, SPOOL_STATE).text) == 0)
        return;
    struct state *state = state_read(gathering->spool, name);
    if (state)
        add_step(gathering, state);
}

static uint64_t claim_to_growth(const struct member *member, uint64_t limit)
{
    return max(max(member->held, min(member->watched->totals.live_bytes, limit)), 1);
}

/* A copy of an inherited page shows in no figure of its process until the next look. So what the
 * dead never asked for goes to the forked survivors. Returns how much did. */
static uint64_t credit_copies(struct capture *capture, uint64_t missing)
{
    struct member *end = capture->members + capture->member_count;
    uint64_t inherited = 0;

    for (struct member *member = capture->members; member < end; member++) {
        const struct watched *watched = member->watched;

        if (member->is_outside)
            continue;
        if (member->status_fd >= 0)
            inherited += watched->scan.inherited;
        else if (watched->origin.forked || !watched->ledger[0])
            return 0;
        else
            missing = excess(missing, excess(watched->totals.live_bytes, member->held));
    }
    missing = min(missing, inherited);
    for (struct member *member = capture->members; missing > 0 && member < end; member++) {
        struct page_scan *look = &member->watched->scan;
        uint64_t copied =
            member->status_fd < 0 || member->is_outside
                ? 0
                : (uint64_t)((double)missing * (double)look->inherited / (double)inherited);

        member->held += copied;
        look->own += copied;
        look->copied += copied;
        look->inherited = excess(look->inherited, copied);
    }
    return missing;
}

/* The cgroup was full when the kernel struck. What the others did not hold, the dead did. */
static void share_out_the_limit(struct capture *capture, const struct event *event, uint64_t limit)
{
    const struct usage *usage = &event->usage;
    uint64_t taken = excess(usage->used, usage->anonymous) + usage->dirty + capture->dump.own +
                     capture->dump.scheduler;
    struct member *end = capture->members + capture->member_count;
    double claims = 0;

    for (struct member *member = capture->members; member < end; member++) {
        taken += member->is_outside ? 0 : member->held;
        if (member->status_fd < 0 && !member->is_outside)
            claims += (double)claim_to_growth(member, limit);
    }
    taken += credit_copies(capture, excess(limit, taken));
    for (struct member *member = capture->members; member < end; member++)
        if (member->status_fd < 0 && !member->is_outside)
            member->held += (uint64_t)((double)excess(limit, taken) *
                                       (double)claim_to_growth(member, limit) / claims);
}

static int by_importance(const void *a, const void *b)
{
    const struct member *first = a;
    const struct member *second = b;
    int order = descending(first->fate >= FATE_MAYBE_VICTIM, second->fate >= FATE_MAYBE_VICTIM);

    order = order ? order : descending(first->is_subject, second->is_subject);
    order = order ? order : descending(!first->is_outside, !second->is_outside);
    order = order ? order : descending(first->held, second->held);
    return order
               ? order
               : descending(first->watched->totals.peak_bytes, second->watched->totals.peak_bytes);
}

static uint64_t held_at_peak(const struct watched *watched)
{
    const struct proc_memory *memory = &watched->status.memory;
    uint64_t files = excess(memory->resident, memory->anonymous);

    return excess(memory->peak_resident, files + watched->scan.inherited);
}

void members_gather(struct capture *capture, struct state *state, const int *ledger_fds, int spool,
                    const struct event *event)
{
    struct gathering gathering = {capture, state, ledger_fds, spool, event};

    add_step(&gathering, state);
    spool_each(spool, SPOOL_STEP_PREFIX, add_other_step, &gathering);
    if (event->hit_limit)
        share_out_the_limit(capture, event, state->plan.limits.levels[event->level].hard_bytes);
    for (struct member *member = capture->members;
         member < capture->members + capture->member_count; member++)
        if (event->trigger == TRIGGER_EXIT)
            member->held = max(member->held, held_at_peak(member->watched));
    ARRAY_SORT(capture->members, capture->member_count, by_importance);
}
