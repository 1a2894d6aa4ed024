#include "agent/process/next.h"

#include <errno.h>

#include "agent/os/kernel.h"
#include "agent/os/symbols.h"

#define NAME(name) [NEXT_##name] = #name

static const char names[NEXT_NAME_COUNT][32] = {
    NAME(malloc),
    NAME(free),
    NAME(calloc),
    NAME(realloc),
    NAME(mmap),
    NAME(munmap),
    NAME(mprotect),
    NAME(posix_memalign),
    NAME(aligned_alloc),
    NAME(memalign),
    NAME(valloc),
    NAME(pvalloc),
    NAME(mremap),
    NAME(mlock),
    NAME(mlockall),
    NAME(dlclose),
    NAME(dl_iterate_phdr),
    NAME(_Fork),
    NAME(pthread_create),
    NAME(pthread_join),
    NAME(pthread_tryjoin_np),
    NAME(pthread_timedjoin_np),
    NAME(pthread_detach),
    NAME(pthread_attr_getdetachstate),
    NAME(pthread_attr_getstacksize),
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

static WRITTEN_AT_START void *found[NEXT_NAME_COUNT];

/* For an indirect function's resolver that allocates while we look for the allocator. */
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

struct next_functions next = {early_malloc, early_free,    early_calloc,   early_realloc,
                              kernel_mmap,  kernel_munmap, kernel_mprotect};

static void find_missing(void)
{
    for (const struct link_map *file = symbols_next_file(); file; file = file->l_next) {
        struct symbols symbols = symbols_of(file->l_addr, file->l_ld);

        for (int name = 0; name < NEXT_NAME_COUNT; name++)
            if (!found[name])
                found[name] = symbols_find(&symbols, names[name]);
    }
}

void next_resolve(void)
{
    find_missing();
    next = (struct next_functions){found[NEXT_malloc],  found[NEXT_free], found[NEXT_calloc],
                                   found[NEXT_realloc], found[NEXT_mmap], found[NEXT_munmap],
                                   found[NEXT_mprotect]};
}

void *next_lookup(enum next_name name)
{
    if (!found[name])
        find_missing();
    return found[name];
}
