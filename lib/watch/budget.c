#include "lib/watch/budget.h"

#include "lib/base/clock.h"
#include "lib/base/number.h"

#define BURST_US (200 * MILLISECOND)

uint64_t budget_wait_us(struct budget *budget, uint64_t one_in, uint64_t now_us)
{
    uint64_t earned = excess(now_us, budget->settled_us) / one_in;

    budget->debt_us = excess(budget->debt_us, earned);
    budget->settled_us += earned * one_in;
    return excess(budget->debt_us, BURST_US) * one_in;
}

void budget_begin(struct budget *budget)
{
    budget->began_cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);
}

void budget_end(struct budget *budget)
{
    budget->debt_us += clock_read_us(CLOCK_THREAD_CPUTIME_ID) - budget->began_cpu_us;
}
