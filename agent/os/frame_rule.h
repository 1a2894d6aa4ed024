/* How to get from one stack frame's registers to its caller's. */
#ifndef MALT_DUMP_AGENT_OS_FRAME_RULE_H
#define MALT_DUMP_AGENT_OS_FRAME_RULE_H

#include <stdint.h>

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

/* For code whose frame pointer leads to its caller's frame pointer and the return address. On Arm
 * those two may lie anywhere in the frame, which leaves the caller's stack pointer unknown. */
#if defined(__x86_64__)
#define FRAME_POINTER_RULE \
    ((struct frame_rule){{16, FROM_FP, 0}, {8, FROM_FP, 1}, {0, FROM_FP, 1}, RULE_CALL})
#else
#define FRAME_POINTER_RULE ((struct frame_rule){.kind = RULE_UNKNOWN})
#endif

#endif
