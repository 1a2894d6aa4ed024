/* Interpreters whose frames the agent can read. To add one, define a struct runtime and list it in
 * runtime.c. */
#ifndef MALT_DUMP_AGENT_STACK_RUNTIMES_RUNTIME_H
#define MALT_DUMP_AGENT_STACK_RUNTIMES_RUNTIME_H

#include "agent/process/state.h"

/* For an interpreter's symbols, whose address is 0 in any other program. */
#define IF_PRESENT __attribute__((weak, visibility("default")))

struct script_frames {
    uint32_t *frames; /* from script_lines_add, innermost first */
    uint32_t capacity, count;
    bool cut;
};

struct runtime {
    /* An address in the interpreter's code, or 0 if the program has none that we can read. */
    uintptr_t (*detect)(void);

    /* Reads this thread's frames, inside guard_call and on the agent's own stack. Leaves the count
     * 0 if the thread runs no script, or if anything is not as expected. */
    void (*read_frames)(struct script_frames *reading);
};

extern const struct runtime python_runtime, r_runtime;

/* From the constructor. Sets image.runtime_code if it finds an interpreter. */
void runtime_detect(void);

/* Inside guard_call, for a thread that is running that code. Returns how many frames it filled. */
uint32_t runtime_frames(uint32_t *frames, uint32_t capacity, bool *cut);

#endif
