#include "agent/process/next.h"

#include <errno.h>

#include "agent/os/kernel.h"

#define NAME(name) [NEXT_##name] = #name

static const char names[NEXT_NAME_COUNT][32] = {
    NAME(posix_memalign),
    NAME(aligned_alloc),
    NAME(memalign),
    NAME(valloc),
    NAME(pvalloc),
    NAME(mremap),
    NAME(mlock),
    NAME(mlockall),
    NAME(dlclose),
    NAME(pthread_create),
    NAME(pthread_join),
    NAME(pthread_tryjoin_np),
    NAME(pthread_timedjoin_np),
    NAME(pthread_detach),
    NAME(pthread_attr_getdetachstate),
    NAME(pthread_attr_getstacksize),
    NAME(pthread_attr_getstack),
    NAME(pthread_getattr_np),
    NAME(pthread_key_create),
    NAME(pthread_setspecific),
    NAME(_exit),
    NAME(abort),
    NAME(execve),
    NAME(execv),
    NAME(execvp),
    NAME(execvpe),
    NAME(fexecve),
    NAME(sigaction),
    NAME(sigaltstack),
    NAME(signal),
    NAME(__sysv_signal),
};

static void *found[NEXT_NAME_COUNT];

/* Until the allocator is known, the only caller is dlsym, which makes do without memory. */

static void *no_memory(void)
{
    errno = ENOMEM;
    return NULL;
}

static void *early_malloc(size_t size)
{
    return agent_start() ? next.malloc(size) : no_memory();
}

static void early_free(void *pointer)
{
    if (agent_start())
        next.free(pointer);
}

static void *early_calloc(size_t count, size_t size)
{
    return agent_start() ? next.calloc(count, size) : no_memory();
}

static void *early_realloc(void *pointer, size_t size)
{
    return agent_start() ? next.realloc(pointer, size) : no_memory();
}

/* An allocator that is starting up calls mmap, and dlsym would call that allocator again. */
struct next_functions next = {early_malloc, early_free,    early_calloc,   early_realloc,
                              kernel_mmap,  kernel_munmap, kernel_mprotect};

void next_resolve(void)
{
    next = (struct next_functions){dlsym(RTLD_NEXT, "malloc"),  dlsym(RTLD_NEXT, "free"),
                                   dlsym(RTLD_NEXT, "calloc"),  dlsym(RTLD_NEXT, "realloc"),
                                   dlsym(RTLD_NEXT, "mmap"),    dlsym(RTLD_NEXT, "munmap"),
                                   dlsym(RTLD_NEXT, "mprotect")};
    for (int name = 0; name < NEXT_NAME_COUNT; name++)
        next_lookup(name);
}

void *next_lookup(enum next_name name)
{
    if (!found[name])
        found[name] = dlsym(RTLD_NEXT, names[name]);
    return found[name];
}
