#include "agent/stack/rules.h"

#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/os/kernel.h"
#include "agent/process/guard.h"
#include "agent/process/next.h"
#include "agent/stack/eh_frame.h"
#include "lib/base/text.h"

#pragma weak dlmopen
#pragma weak gnu_get_libc_version

/* The libraries take about 3 MiB of address space, which a tight limit cannot spare. */
enum { ROOM_FOR_UNWINDER = 64 << 20 };

/* Until this release, a second namespace could get a second libpthread, which breaks the first. */
#define FIRST_SAFE_GLIBC "2.34"

static void *library;
static unwinder_explain_fn *explain;

/* Survives fork, so that a child can tell if libunwind was left half way through a call. */
static volatile bool explaining;

static bool can_load_harmlessly(const char *tunables)
{
    return tunables && strstr(tunables, TUNABLE_FOR_UNWINDER) &&
           strverscmp(gnu_get_libc_version(), FIRST_SAFE_GLIBC) >= 0 &&
           kernel_limit(RLIMIT_AS) >= ROOM_FOR_UNWINDER;
}

void rules_load_unwinder(const char *tunables)
{
    char path[PATH_MAX];

    if (!can_load_harmlessly(tunables) ||
        !text_copy(path, sizeof path - sizeof UNWINDER_LIBRARY, image.own_path) ||
        !path_cut_last(path))
        return;
    memcpy(path + strlen(path), "/" UNWINDER_LIBRARY, sizeof "/" UNWINDER_LIBRARY);

    library = dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
    if (library)
        explain = (unwinder_explain_fn *)dlsym(library, "unwinder_explain");
    else
        dlerror(); /* leaves no message for the program to find */
}

static void withdraw(void *withdrawn)
{
    *(void **)withdrawn = library;
    library = NULL;
    explain = NULL;
}

void rules_unload_unwinder(void)
{
    void *withdrawn = NULL;

    /* In a forked child the loader's lock may be held by a thread that is no longer there. */
    if (library && image.pid == kernel_pid() && guard_call(withdraw, &withdrawn) && withdrawn)
        NEXT(dlclose)(withdrawn);
}

void rules_explain(uintptr_t address, uintptr_t unwind_table, struct frame_rule *rule)
{
    if (!explain || explaining) {
        eh_frame_explain(address, unwind_table, rule);
        return;
    }
    explaining = true;
    explain(address, unwind_table, kernel_can_read_all, rule);
    explaining = false;
}
