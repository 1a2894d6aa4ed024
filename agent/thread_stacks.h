/* For on-thread-stack-using: lists each thread's stack for the watcher to measure, measures it when
 * the thread ends, and gives the thread a signal stack on which an overflow can be recorded. */
#ifndef MALT_DUMP_AGENT_THREAD_STACKS_H
#define MALT_DUMP_AGENT_THREAD_STACKS_H

#include <signal.h>

#include "agent/agent.h"

/* From the constructor. */
void thread_stacks_watch(void);

/* Replaces a new thread's routine and argument with ours, which go on to those. Returns what to
 * pass to thread_stacks_unwrap if the thread is not created after all, or NULL. */
void *thread_stacks_wrap(void *(**routine)(void *), void **argument);
void thread_stacks_unwrap(void *wrapping);

/* Inside guard_call. */
void thread_stacks_note_use(struct ledger_stack_use use);

/* Gives the thread our signal stack, if it has none. */
void thread_stacks_supply_signal_stack(void);
bool thread_stacks_is_our_signal_stack(const stack_t *stack);

/* In a handler of SIGSEGV. */
bool thread_stacks_note_overflow(const siginfo_t *info, const void *context);
bool thread_stacks_program_has_signal_stack(void);

#endif
