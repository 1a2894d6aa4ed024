/* What libmalt-dump-unwind.so, which holds libunwind, offers the agent. */
#ifndef MALT_DUMP_AGENT_UNWINDER_H
#define MALT_DUMP_AGENT_UNWINDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNWINDER_LIBRARY "libmalt-dump-unwind.so"

/* How .eh_frame_hdr begins: version 1, with every linker's encodings, of four bytes a field. */
#define UNWIND_TABLE_LAYOUT "\x01\x1b\x03\x3b"

enum rule_base { FROM_SP, FROM_FP, FROM_CALLER_SP, RULE_BASE_COUNT };

/* A register of the caller is base + offset, or the word stored there. */
struct recipe {
    int32_t offset : 29;
    uint32_t base : 2;
    uint32_t stored : 1;
};

enum rule_kind {
    RULE_UNKNOWN, /* there is no unwind data, or it needs more than these registers */
    RULE_OUTERMOST,
    RULE_CALL,
    RULE_SIGNAL /* the caller was interrupted: its pc is no return address */
};

struct frame_rule {
    struct recipe sp, pc, fp;
    uint32_t kind;
};

/* Works out how to get from a frame at this address to its caller. Not for two threads at once. */
typedef void unwinder_explain_fn(uintptr_t address, uintptr_t unwind_table,
                                 bool (*can_read)(uintptr_t address, size_t size),
                                 struct frame_rule *rule);

__attribute__((visibility("default"))) unwinder_explain_fn unwinder_explain;

#endif
