/* The constructor. The first allocation may come before it, and then calls agent_start itself. */
#include <errno.h>

#include "agent/interpose/exit.h"
#include "agent/interpose/new.h"
#include "agent/interpose/signals.h"
#include "agent/process/guard.h"
#include "agent/sample/recording.h"
#include "agent/sample/stack_watch.h"
#include "agent/stack/rules.h"
#include "agent/stack/runtimes/runtime.h"

/* What pthread_atfork calls, but weak. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library) __attribute__((weak));

/* Calls into the loader, and calls that take libc's locks, are made here: they are not safe inside
 * malloc. */
__attribute__((constructor)) static void finish_starting(void)
{
    int saved_errno = errno;

    agent_start();
    if (image.mode != IMAGE_ON)
        return;
    thread.busy = true; /* what this allocates is not the program's */
    rules_load_unwinder(agent_getenv(ENV_TUNABLES));
    __register_atfork(NULL, NULL, guard_after_fork, NULL);
    runtime_detect();
    new_wrap_operators();
    exit_watch();
    stack_watch_start();
    signals_watch();
    thread.busy = false;
    /* A dump may be asked of a process that has taken no sample. */
    if (image.settings.duties & DUTY_KEEP_LEDGER)
        recording_ensure();
    errno = saved_errno;
}

/* AddressSanitizer refuses to run behind another preloaded library unless told otherwise. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
