/* The constructor. The first allocation may come before it, and then calls agent_start itself. */
#include <errno.h>
#include <string.h>

#include "agent/interpose/exit.h"
#include "agent/interpose/fork.h"
#include "agent/interpose/new.h"
#include "agent/interpose/signals.h"
#include "agent/sample/recording.h"
#include "agent/sample/stack_watch.h"
#include "agent/stack/runtimes/runtime.h"
#include "agent/stack/runtimes/settings.h"

/* Calls into the loader, and calls that take libc's locks, are made here: they are not safe inside
 * malloc. */
__attribute__((constructor)) static void finish_starting(void)
{
    int saved_errno = errno;

    agent_start();
    if (image.mode != IMAGE_ON)
        return;
    thread.busy = true; /* what this allocates is not the program's */
    fork_watch();
    runtime_detect();
    runtime_settings_write(image.heap_settings, sizeof image.heap_settings);
    if (agent.header) /* an earlier constructor's allocation was a sample */
        memcpy(agent.header->settings, image.heap_settings, sizeof image.heap_settings);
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
