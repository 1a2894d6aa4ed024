#ifndef MALT_DUMP_SYMBOLS_SYMBOLS_H
#define MALT_DUMP_SYMBOLS_SYMBOLS_H

#include "lib/record/record.h"

struct symbol_bounds {
    uint64_t memory;      /* that a lookup may take; 0 for no bound */
    uint64_t deadline_us; /* on clock_now_us; 0 for none */
    uint32_t *kills;      /* counts lookups that were killed, unless NULL */
};

/* Names the dump's frames that lack a name, or a line that they might get now. libdwfl can take
 * hundreds of MiB, so each module is read in a child process under the bounds: with its debug
 * information and, failing that, with its symbol table alone. */
void symbols_resolve(struct dump *dump, const struct symbol_bounds *bounds);

#endif
