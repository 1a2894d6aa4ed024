#ifndef MALT_DUMP_CAPTURE_SITES_H
#define MALT_DUMP_CAPTURE_SITES_H

#include "lib/inspect/page_scan.h"
#include "lib/record/builder.h"

/* Gives a process, whose `held` (perhaps only an earlier figure) and `age_s` are filled in, its
 * parts and its largest sites, at most `quota` of them. ledger may be NULL. In a dump at exit, what
 * is resident is what was so at the peak. */
void sites_capture(struct builder *builder, struct process *process, int ledger_fd,
                   const struct ledger *ledger, const struct page_scan *look, bool is_held_known,
                   size_t quota);

#endif
