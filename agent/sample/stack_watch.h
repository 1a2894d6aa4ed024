/* For on-thread-stack-using: lists each thread's stack for the watcher to measure, measures it when
 * the thread ends, and gives the thread a signal stack on which an overflow can be recorded. */
#ifndef MALT_DUMP_AGENT_SAMPLE_STACK_WATCH_H
#define MALT_DUMP_AGENT_SAMPLE_STACK_WATCH_H

#include <signal.h>

#include "agent/process/state.h"

/* From the constructor. */
void stack_watch_start(void);

/* Replaces a new thread's routine and argument with ours, which go on to those. Returns what to
 * pass to stack_watch_unwrap if the thread is not created after all, or NULL. */
void *stack_watch_wrap(void *(**routine)(void *), void **argument);
void stack_watch_unwrap(void *wrapping);

/* Inside guard_call. */
void stack_watch_note_use(struct ledger_stack_use use);

/* Gives the thread our signal stack, if it has none. */
void stack_watch_supply_signal_stack(void);
bool stack_watch_is_our_signal_stack(const stack_t *stack);

/* In a handler of SIGSEGV. */
bool stack_watch_note_overflow(const siginfo_t *info, const void *context);
bool stack_watch_program_has_signal_stack(void);

#endif
