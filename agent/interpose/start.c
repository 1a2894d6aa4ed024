/* The constructor. The first allocation may come before it, and then calls agent_start itself. */
#include <errno.h>
#include <string.h>

#include "agent/interpose/exit.h"
#include "agent/interpose/fork.h"
#include "agent/interpose/new.h"
#include "agent/interpose/signals.h"
#include "agent/os/clean_pages.h"
#include "agent/os/symbols.h"
#include "agent/sample/recording.h"
#include "agent/sample/stack_watch.h"
#include "agent/stack/runtimes/runtime.h"
#include "agent/stack/runtimes/settings.h"

/* The kernel counts a process's pages only to within a quarter of a MiB, so the agent had best add
 * less to a script than to the script's commands. A step's own task therefore gives back the pages
 * of its first files that loading them has touched. Most are not needed again. */
static void release_loading_pages(void)
{
    enum { FIRST_FILES = 6, FILE_BYTES = 2 << 20 };
    const struct link_map *file = symbols_first_file();
    uint64_t mask = kernel_block_signals();
    int pagemap = clean_pages_open(image.pid);

    for (int i = 0; pagemap >= 0 && file && i < FIRST_FILES; i++, file = file->l_next)
        clean_pages_release(pagemap, file->l_addr, FILE_BYTES);
    if (pagemap >= 0)
        kernel_close(pagemap);
    kernel_restore_signals(mask);
}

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
    if (image.has_state && agent.header) /* an earlier constructor's allocation was a sample */
        memcpy(agent.header->settings, image.heap_settings, sizeof image.heap_settings);
    new_wrap_operators();
    exit_watch();
    stack_watch_start();
    signals_watch();
    if ((uint64_t)image.pid == image.settings.task)
        release_loading_pages();
    thread.busy = false;
    /* A dump may be asked of a process that has taken no sample. */
    if (image.settings.duties & DUTY_KEEP_LEDGER)
        recording_ensure();
    errno = saved_errno;
}
