/* Start-up, which the first allocation or the constructor sets off, whichever comes first. */
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "agent/agent.h"
#include "agent/code.h"
#include "agent/exit.h"
#include "agent/guard.h"
#include "agent/interpose_new.h"
#include "agent/kernel.h"
#include "agent/ledger.h"
#include "agent/next.h"
#include "agent/python.h"
#include "agent/rules.h"
#include "agent/signals.h"
#include "agent/thread_stacks.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/system/self.h"

struct agent_process agent;
struct agent_image image;
__thread struct agent_thread thread __attribute__((tls_model("initial-exec")));

extern char **environ;

/* What pthread_atfork calls, but weak. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library) __attribute__((weak));

/* Not getenv: bash defines one of its own, which does not work this early. */
static char *variable(const char *name)
{
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = 0;

        while (name[length] && (*entry)[length] == name[length])
            length++;
        if (!name[length] && (*entry)[length] == '=')
            return *entry + length + 1;
    }
    return NULL;
}

static bool read_settings(void)
{
    const char *spool = variable(ENV_SPOOL);
    const char *settings = variable(ENV_SETTINGS);

    /* A set-id program must not create files where its caller says. A container may have musl,
     * which ends the program if we lack a symbol. So glibc's own are weak, and there we stay off.
     */
    return &_r_debug && !getauxval(AT_SECURE) && spool && settings &&
           text_copy(image.spool, sizeof image.spool, spool) &&
           settings_parse(&image.settings, settings);
}

static const char *locate(const void *function, uintptr_t bounds[2])
{
    struct code code;

    if (!code_find((uintptr_t)function, &code))
        return "";
    bounds[0] = code.start;
    bounds[1] = code.end;
    return code.path;
}

static void find_container(void)
{
    const char *path = variable("APPTAINER_CONTAINER");

    if (!path)
        path = variable("SINGULARITY_CONTAINER");
    if (!path || path[0] != '/' || !text_copy(image.container, sizeof image.container, path))
        image.container[0] = '\0';
}

static void describe_image(void)
{
    find_container();
    image.pid = image.forked_pid = kernel_pid();
    image.started_us = clock_now_us();
    image.rank = self_rank(variable);
    thread.stack_top = getauxval(AT_RANDOM); /* this is the main thread */
    image.kernel_wipes = kernel_madvise(&agent, sizeof agent, MADV_WIPEONFORK) == 0;
    image.own_path = locate(describe_image, image.own_code);
    locate((const void *)_r_debug.r_brk, image.loader_code);
    image.allocator_path = locate(next.malloc, image.allocator_code);
}

bool agent_start_slowly(void)
{
    int saved_errno = errno;

    if (thread.starting)
        return false;
    thread.starting = true;
    next_resolve();
    image.page_size = getauxval(AT_PAGESZ);
    /* A sanitizer may allocate before libc has an environment. We are then started again later. */
    if (environ) {
        bool wanted = read_settings();

        if (wanted)
            describe_image();
        __atomic_store_n(&image.mode, wanted ? IMAGE_ON : IMAGE_OFF, __ATOMIC_RELEASE);
    }
    thread.starting = false;
    errno = saved_errno;
    return true;
}

/* What calls into the loader or takes libc's locks waits until here: neither is safe in malloc. */
__attribute__((constructor)) static void finish_starting(void)
{
    int saved_errno = errno;

    agent_start();
    if (image.mode != IMAGE_ON)
        return;
    thread.busy = true; /* what this allocates is not the program's */
    rules_load_unwinder(variable(ENV_TUNABLES));
    __register_atfork(NULL, NULL, guard_after_fork, NULL);
    python_find();
    new_wrap_operators();
    exit_watch();
    thread_stacks_watch();
    signals_watch();
    thread.busy = false;
    /* A dump may be asked of a process that has taken no sample. */
    if (image.settings.duties & DUTY_KEEP_LEDGER)
        ledger_ensure();
    errno = saved_errno;
}

/* AddressSanitizer refuses to run behind another preloaded library unless told otherwise. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
