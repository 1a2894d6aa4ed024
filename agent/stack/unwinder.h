/* What libmalt-dump-unwind.so, which holds libunwind, offers the agent. */
#ifndef MALT_DUMP_AGENT_STACK_UNWINDER_H
#define MALT_DUMP_AGENT_STACK_UNWINDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/os/frame_rule.h"

#define UNWINDER_LIBRARY "libmalt-dump-unwind.so"

/* How .eh_frame_hdr begins: version 1, with every linker's encodings, of four bytes a field. */
#define UNWIND_TABLE_LAYOUT "\x01\x1b\x03\x3b"

/* Works out how to get from a frame at this address to its caller. Not for two threads at once. */
typedef void unwinder_explain_fn(uintptr_t address, uintptr_t unwind_table,
                                 bool (*can_read)(uintptr_t address, size_t size),
                                 struct frame_rule *rule);

__attribute__((visibility("default"))) unwinder_explain_fn unwinder_explain;

#endif
