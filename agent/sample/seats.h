/* The bound on what all of a job's commands may defer together. Each of them has a seat in the file
 * that they share, where it says how much it holds. For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_SAMPLE_SEATS_H
#define MALT_DUMP_AGENT_SAMPLE_SEATS_H

#include <stdbool.h>
#include <stdint.h>

/* Sets agent.seat, if one is free. The descriptor is the one that agent.commands was mapped from.
 */
void seats_take(int fd);

/* Returns whether the job is then within its bound. */
bool seats_hold(uint64_t bytes);

#endif
