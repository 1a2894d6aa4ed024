/* Sampling by bytes: each thread counts down a random number of them. docs/performance.md has the
 * arithmetic. */
#ifndef MALT_DUMP_AGENT_SAMPLE_SAMPLER_H
#define MALT_DUMP_AGENT_SAMPLE_SAMPLER_H

#include "agent/process/state.h"

/* The fast path, three instructions. If this is true, sampler_takes must be called next. */
static inline bool sampler_is_due(size_t size)
{
    return __builtin_expect(arch_count_down(&thread.countdown, size), 0);
}

/* Whether the allocation that was due is a sample. */
bool sampler_takes(size_t size);

/* The rest is for use inside guard_call. */

/* Thins a sample that had this chance of being taken down to the current interval. Returns its new
 * probability, or 0 if it is dropped. */
double sampler_thin(uint64_t size, double probability);

/* The same, down to the wanted probability. */
double sampler_thin_to(double wanted, double probability);

/* As sampler_thin, for the sample that this thread just took. Draws the next countdown. */
double sampler_settle(uint64_t size);

#endif
