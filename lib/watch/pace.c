#include "lib/watch/pace.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/number.h"

/* The gauges are read again before memory that fills this fast could reach the next threshold. */
enum { FASTEST_FILL_PER_US = 4096, POLLING_US = 100000, LONGEST_CENSUS_WAIT_US = 10000000 };

/* Shares of a CPU, as one part in so many. */
enum { GAUGES_SHARE_FAR = 1000, GAUGES_SHARE_NEAR = 110, KILLS_SHARE = 500 };
enum {
    CENSUS_SHARE_CALM = 1400,
    CENSUS_SHARE_BUSY = 200,
    CENSUS_SHARE_AS_GAUGE = 70,
    CENSUS_SHARE_FLOODED = 10
};
enum { LOOK_SHARE_FAR = 2000, LOOK_SHARE_NEAR = 200 };

void pace_note_reading(struct pace *pace, const struct watch *watch)
{
    uint64_t fill = state_main_gauge(watch->state)->fill;
    uint64_t elapsed_us = watch->now_us - pace->reading_us;

    if (elapsed_us < SHORTEST_PAUSE_US / 2)
        return;
    /* A job that fills in steps seems at rest between them, so a rate is forgotten slowly. */
    double rate = (double)excess(fill, pace->fill_at_reading) / (double)elapsed_us;
    double fading = (double)SECOND / (double)(SECOND + 4 * elapsed_us);
    pace->rise_per_us = pace->rise_per_us * fading + rate * (1 - fading);
    if (rate > 4 * pace->rise_per_us)
        pace->rise_per_us = rate / 4;
    pace->reading_us = watch->now_us;
    pace->fill_at_reading = fill;
}

void pace_note_census(struct pace *pace, struct watch *watch)
{
    uint64_t fill = state_main_gauge(watch->state)->fill;
    struct stat status;

    if (fstat(watch->spool, &status) == 0)
        pace->spool_changed = status.st_mtim;
    watch->is_moving = difference(fill, pace->fill_at_census) > state_limit(watch->state) / 200;
    pace->census_us = watch->now_us;
    pace->fill_at_census = fill;
    pace->highest_at_census = max(pace->highest_at_census, fill);
}

bool pace_allows_kill_check(struct pace *pace, const struct watch *watch)
{
    return budget_wait_us(&pace->kills, KILLS_SHARE, watch->now_us) == 0;
}

bool pace_allows_look(struct pace *pace, const struct watch *watch)
{
    bool is_near = state_main_gauge(watch->state)->fill > state_limit(watch->state) / 2;

    return budget_wait_us(&pace->looks, is_near ? LOOK_SHARE_NEAR : LOOK_SHARE_FAR,
                          watch->now_us) == 0;
}

static uint64_t pause_for(uint64_t headroom, const struct options *options)
{
    return options->watch_dog ? clamp(headroom / FASTEST_FILL_PER_US, SHORTEST_PAUSE_US, SECOND)
                              : SECOND;
}

/* Whatever the budgets say, a job that is seen heading for a threshold is looked at again before
 * it gets there. That takes few looks, as each covers a good part of the way. */
static uint64_t pause_before_arrival(const struct pace *pace, const struct watch *watch)
{
    uint64_t headroom = max(triggers_limit_headroom(watch), state_limit(watch->state) / 100);

    if (!watch->state->plan.options.watch_dog ||
        (double)headroom >= 3 * pace->rise_per_us * (double)SECOND)
        return SECOND;
    return max((uint64_t)((double)headroom / (3 * pace->rise_per_us)), SHORTEST_PAUSE_US);
}

static bool is_near_threshold(const struct watch *watch)
{
    return triggers_limit_headroom(watch) < state_limit(watch->state) / 5;
}

static bool has_spool_changed(const struct pace *pace, const struct watch *watch)
{
    struct stat status;

    return fstat(watch->spool, &status) == 0 &&
           memcmp(&status.st_mtim, &pace->spool_changed, sizeof status.st_mtim) != 0;
}

uint64_t pace_wait_for_census_us(struct pace *pace, const struct watch *watch)
{
    const struct options *options = &watch->state->plan.options;
    uint64_t fill = state_main_gauge(watch->state)->fill;
    uint64_t limit = state_limit(watch->state);
    uint64_t period = watch->is_moving ? SECOND / 4 : SECOND;
    uint64_t share = CENSUS_SHARE_CALM;

    if (difference(fill, pace->fill_at_census) > max(limit / 50, excess(limit, fill) / 6)) {
        period = 0;
        share = CENSUS_SHARE_BUSY;
    }
    if (triggers_need_polling(options) && options->watch_dog) {
        period = min(period, min(POLLING_US, pause_for(watch->process_headroom, options)));
        share = CENSUS_SHARE_BUSY;
    }
    if (gauges_need_census(watch)) {
        period = min(period, pause_for(triggers_limit_headroom(watch), options));
        share = is_near_threshold(watch) ? CENSUS_SHARE_AS_GAUGE : min(share, GAUGES_SHARE_FAR);
    }
    /* The ledgers of ended processes count against the job until they are removed. */
    if (has_spool_changed(pace, watch) || watch->ledgers_removed > 2) {
        period = min(period, POLLING_US / 2);
        share = min(share, watch->ledgers_removed > 2 ? CENSUS_SHARE_FLOODED : CENSUS_SHARE_BUSY);
    }

    /* A new high is followed whatever the budget says: a job can reach only so many. */
    if (fill > pace->highest_at_census + limit / 16)
        return 0;

    uint64_t wait = max(excess(pace->census_us + period, watch->now_us),
                        budget_wait_us(&pace->census, share, watch->now_us));
    if (gauges_need_census(watch) && pause_before_arrival(pace, watch) < SECOND)
        wait =
            min(wait, excess(pace->census_us + pause_before_arrival(pace, watch), watch->now_us));
    return min(wait, excess(pace->census_us + LONGEST_CENSUS_WAIT_US, watch->now_us));
}

uint64_t pace_pause_us(struct pace *pace, const struct watch *watch)
{
    const struct plan *plan = &watch->state->plan;
    uint64_t pause = pause_for(triggers_limit_headroom(watch), &plan->options);
    uint64_t share = is_near_threshold(watch) ? GAUGES_SHARE_NEAR : GAUGES_SHARE_FAR;

    pause = gauges_need_census(watch)
                ? SECOND
                : max(pause, budget_wait_us(&pace->gauges, share, watch->now_us));
    pause = min(pause, pause_before_arrival(pace, watch));
    pause = min(pause, max(pace_wait_for_census_us(pace, watch), SHORTEST_PAUSE_US));
    if (watch->unexplained_kill_us)
        pause = min(pause, (uint64_t)2 * SHORTEST_PAUSE_US);
    if (plan->options.after_us && !watch->state->trigger_counts[TRIGGER_SECONDS])
        pause = min(pause, max(excess(plan->started_us + plan->options.after_us, watch->now_us),
                               MILLISECOND));
    return pause;
}
