/* The causes of a full limit. Each takes its pools from those that no earlier one has taken. */
#ifndef MALT_DUMP_DIAGNOSE_CAUSES_H
#define MALT_DUMP_DIAGNOSE_CAUSES_H

#include "lib/diagnose/finding.h"

struct search {
    const struct account *account;
    const struct site_table *sites;
    bool rises_with_input;
    bool *is_taken; /* by pool */
};

/* Fills in a zeroed finding. One that is left with no bytes does not hold. */
typedef void cause_fn(struct search *search, struct finding *finding);

/* From the most particular to the plainest, and then NULL. */
extern cause_fn *const causes_of_use[];

/* malt-dump's own memory, if the job might have fitted in it or if it is a notable part of the
 * limit. It takes no part in the ranking. leading may be NULL. */
struct finding find_own_share(const struct account *account, const struct finding *leading);

#endif
