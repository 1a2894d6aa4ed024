#ifndef MALT_DUMP_CAPTURE_RUNTIME_HEAP_H
#define MALT_DUMP_CAPTURE_RUNTIME_HEAP_H

#include "lib/ledger/reader.h"
#include "lib/state/state.h"

/* Fills in the process's heap and settings. */
void runtime_heap_capture(struct process *process, const struct watched *watched,
                          const struct ledger *ledger);

#endif
