#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/watch/watch_private.h"

/* Some slots are kept for failures. A dump that is killed, as the job may be, is tried again. */
enum { SLOTS_FOR_FAILURES = 4, MAX_AT_ONCE = 3, MAX_ATTEMPTS = 3, MAX_ANNOUNCED = 3 };

static uint32_t count_pending(const struct state *state)
{
    uint32_t count = 0;

    for (size_t slot = 0; slot < EVENT_SLOTS; slot++)
        count += state->events[slot].number && !state->events[slot].is_done;
    return count;
}

bool events_are_pending(const struct state *state)
{
    return count_pending(state) > 0;
}

struct event *events_add(struct watch *watch, enum trigger trigger, uint32_t level)
{
    struct state *state = watch->state;
    const struct gauge *gauge = &state->gauges[level];
    uint32_t number = state->event_count + 1;
    uint32_t slot = number % EVENT_SLOTS;
    struct event *event = &state->events[slot];
    uint32_t room = trigger_is_failure(trigger) ? EVENT_SLOTS : EVENT_SLOTS - SLOTS_FOR_FAILURES;

    if (count_pending(state) >= room || (event->number && !event->is_done) ||
        watch->dump_children[slot])
        return NULL;
    EACH_WATCHED (process, state) {
        process->event_bits &= ~(1U << slot);
    }

    *event = (struct event){.number = number,
                            .trigger = trigger,
                            .time_us = watch->now_us,
                            .since_us = state->judged_us + 1,
                            .level = level,
                            .usage = gauge->usage,
                            .fill = gauge->fill,
                            .usage_us = gauge->time_us,
                            .node_available = state->node_available,
                            .is_quiet = trigger_is_per_process(trigger) &&
                                        state->trigger_counts[trigger] >= MAX_ANNOUNCED};
    state->event_count = number;
    state->trigger_counts[trigger]++;
    return event;
}

void events_involve(const struct event *event, struct watched *process)
{
    if (event)
        process->event_bits |= 1U << event->number % EVENT_SLOTS;
}

/* In a child, so that the watcher keeps looking, and a hung file system cannot stop it. */
static pid_t start_dump(struct watch *watch, struct event *event)
{
    struct state *copy = state_copy(watch->state);
    pid_t parent = getpid();
    pid_t child = fork();

    if (child == 0) {
        /* Whoever comes after a killed parent starts this dump again. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            dump_write(watch, copy, event);
        _exit(EXIT_SUCCESS);
    }
    free(copy);
    return child < 0 ? 0 : child;
}

void events_serve(struct watch *watch)
{
    struct state *state = watch->state;
    int running = 0;

    for (uint32_t i = 1; i <= EVENT_SLOTS; i++) {
        uint32_t slot = (state->event_count + i) % EVENT_SLOTS; /* oldest first */
        struct event *event = &state->events[slot];
        pid_t *child = &watch->dump_children[slot];

        if (*child && waitpid(*child, NULL, WNOHANG) != 0)
            *child = 0;
        if (!*child && event->number && !event->is_done) {
            /* A failure's evidence keeps, but a later try at any other would show a later moment.
             */
            if (event->attempts >= MAX_ATTEMPTS ||
                (event->is_saved && !trigger_is_failure(event->trigger))) {
                event->is_done = true;
            } else if (running < MAX_AT_ONCE || trigger_is_failure(event->trigger)) {
                event->attempts++;
                *child = start_dump(watch, event);
            }
        }
        running += *child != 0;
    }
}

static bool has_children(const struct watch *watch)
{
    for (size_t slot = 0; slot < EVENT_SLOTS; slot++)
        if (watch->dump_children[slot])
            return true;
    return false;
}

void events_drain(struct watch *watch)
{
    for (events_serve(watch); events_are_pending(watch->state) || has_children(watch);
         events_serve(watch)) {
        if (watch->deadline_us && clock_now_us() > watch->deadline_us)
            break;
        usleep(2 * MILLISECOND);
    }
}
