#ifndef MALT_DUMP_AGENT_PROCESS_GUARD_H
#define MALT_DUMP_AGENT_PROCESS_GUARD_H

#include <stdbool.h>

/* Runs work under the agent's one lock, and leaves errno and the floating-point state as they
 * were. Returns false, without running it, if the agent is off or this thread is inside it already.
 * Nothing under the lock takes another lock of the program's, the allocator's or the loader's.
 * Signals are blocked, so that no handler can jump out of, fork in or suspend the lock's holder. */
bool guard_call(void (*work)(void *), void *argument);

/* The same, but with sample=all, which comes here on every call, signals are not blocked. That is
 * safe for the malloc family, which a handler must not jump out of or fork in anyway. */
bool guard_call_for_heap(void (*work)(void *), void *argument);

/* Inside guard_call, runs work that needs more than a few hundred bytes of stack: the program's
 * stack may be a tiny one. */
void guard_call_on_own_stack(void (*work)(void *), void *argument);

/* In the child of a fork. Does the wiping where the kernel lacks MADV_WIPEONFORK. */
void guard_after_fork(void);

#endif
