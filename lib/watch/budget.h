/* Keeps a recurring piece of work to a share of one CPU. A zeroed budget is a rested one, which
 * allows a burst: a short job, or a sudden change, is followed closely. */
#ifndef MALT_DUMP_WATCH_BUDGET_H
#define MALT_DUMP_WATCH_BUDGET_H

#include <stdint.h>

struct budget {
    uint64_t debt_us; /* CPU time, as of settled_us */
    uint64_t settled_us, began_cpu_us;
};

/* How long the work has to wait, if it may take one part in `one_in` of the time. */
uint64_t budget_wait_us(struct budget *budget, uint64_t one_in, uint64_t now_us);

void budget_begin(struct budget *budget);
void budget_end(struct budget *budget);

#endif
