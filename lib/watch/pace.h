/* When the watcher works. It has three kinds of work, each cheaper and more frequent than the next:
 * reading the limits' gauges, a census of the processes, and a look at one process's page tables.
 * Each is done sooner as a threshold nears, and each is kept to a share of one CPU. */
#ifndef MALT_DUMP_WATCH_PACE_H
#define MALT_DUMP_WATCH_PACE_H

#include "lib/watch/budget.h"
#include "lib/watch/watch_private.h"

enum { SHORTEST_PAUSE_US = 8000 };

struct pace {
    struct budget gauges, kills, census, looks;
    uint64_t census_us, fill_at_census, highest_at_census;
    uint64_t reading_us, fill_at_reading;
    double rise_per_us;
    struct timespec spool_changed;
};

/* After each reading of the gauges, and before each census. */
void pace_note_reading(struct pace *pace, const struct watch *watch);
void pace_note_census(struct pace *pace, struct watch *watch);

bool pace_allows_kill_check(struct pace *pace, const struct watch *watch);
bool pace_allows_look(struct pace *pace, const struct watch *watch);
uint64_t pace_wait_for_census_us(struct pace *pace, const struct watch *watch);

/* Until anything is due. */
uint64_t pace_pause_us(struct pace *pace, const struct watch *watch);

#endif
