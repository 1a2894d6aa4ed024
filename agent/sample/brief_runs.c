#include "agent/sample/brief_runs.h"

#include "agent/process/commands.h"
#include "agent/process/state.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"

/* A longer or larger run hardly notices what a ledger costs. */
enum { BRIEF_US = SECOND, BRIEF_INTERVALS = 64 };

/* Several, so that a program that was only asked for its version is not taken for a brief one. */
enum { USUAL_RUNS = 8, RUNS_MASK = 15 };

bool brief_runs_include(uint64_t age_us, uint64_t bytes)
{
    return age_us <= BRIEF_US &&
           bytes < min(BRIEF_INTERVALS * image.settings.interval, image.settings.deferrable_bytes);
}

static uint32_t *own_word(void)
{
    return &agent.commands->brief_runs[image.program_hash >> (64 - COMMANDS_PROGRAM_BITS)];
}

/* The upper bits say whose count it is. */
static uint32_t word_for(uint32_t runs)
{
    return ((uint32_t)image.program_hash & ~RUNS_MASK) | runs;
}

static uint32_t count_runs(void)
{
    uint32_t word = __atomic_load_n(own_word(), __ATOMIC_RELAXED);

    return word == word_for(word & RUNS_MASK) ? word & RUNS_MASK : 0;
}

void brief_runs_add(void)
{
    uint32_t runs = count_runs();

    if (runs < USUAL_RUNS)
        __atomic_store_n(own_word(), word_for(runs + 1), __ATOMIC_RELAXED);
}

bool brief_runs_are_usual(void)
{
    return count_runs() >= USUAL_RUNS;
}
