/* The writing side of lib/ledger/format.h. For use inside guard_call, unless said otherwise. */
#ifndef MALT_DUMP_AGENT_LEDGER_H
#define MALT_DUMP_AGENT_LEDGER_H

#include "agent/agent.h"

#define LEDGER_ITEMS(type, section) ((type *)agent.sections[section].items)

/* Creates the ledger if there is none yet, and notes the time. True while recording goes on. */
bool ledger_begin(void);

/* The same for callers outside the guard. Returns the header, or NULL. Safe in a signal handler. */
struct ledger_header *ledger_ensure(void);

/* The header, if this very process has one: NULL in a child of vfork. Needs no guard. */
struct ledger_header *ledger_of_this_process(void);

/* Adds zeroed items, which readers see only after ledger_publish. Returns NULL if the section is
 * full, or if memory ran out, which also stops the recording. */
void *ledger_append(enum ledger_section section, uint32_t count);
void ledger_publish(enum ledger_section section);

/* Adds a string to the text section, and returns its offset: 0, the empty string, on failure. */
uint32_t ledger_add_text(const char *text);

/* These need no guard. */
void ledger_note_gap(enum ledger_gap gap);
void ledger_stop(enum ledger_gap reason);
void ledger_delete(void);

#endif
