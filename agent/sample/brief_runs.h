/* Which of a job's programs have run briefly before. For use inside guard_call, with agent.commands
 * mapped. */
#ifndef MALT_DUMP_AGENT_SAMPLE_BRIEF_RUNS_H
#define MALT_DUMP_AGENT_SAMPLE_BRIEF_RUNS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a run of this age, which has held this much, is still brief. Needs no file. */
bool brief_runs_include(uint64_t age_us, uint64_t bytes);

/* Of this process's program. */
void brief_runs_add(void);
bool brief_runs_are_usual(void);

#endif
