/* Works out how much of each stack's requested memory is resident, from three things that were not
 * seen at one time: the ledger, the last look at the page tables, and the process's resident total.
 * For a running process the look is fresh and settles it. For a dead one it leaves a range. */
#ifndef MALT_DUMP_CAPTURE_RECONCILE_H
#define MALT_DUMP_CAPTURE_RECONCILE_H

#include "lib/inspect/page_scan.h"
#include "lib/record/record.h"

struct claim {
    uint32_t stack_hash;
    bool is_mapping;
    uint64_t small; /* resident, as small blocks are */
    uint64_t large, large_blocks;
    uint64_t resident, low, high; /* the result */
};

/* The parts add up to no more than held. What they lack is unexplained. */
void reconcile(struct claim *claims, size_t count, const struct page_scan *look, uint64_t held,
               bool is_held_known, struct parts *parts);

/* Where the total is not known: what it is if all that could have been touched was. */
uint64_t reconcile_guess_held(struct claim *claims, size_t count, const struct page_scan *look,
                              uint64_t limit);

#endif
