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
static WRITTEN_AT_START const struct link_map *libc;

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

static void search_up_to_libc(void)
{
    for (const struct link_map *file = symbols_next_file(); file; file = file->l_next) {
        struct symbols symbols = symbols_of(file->l_addr, file->l_ld);

        if (symbols_find(&symbols, "__libc_start_main")) {
            __atomic_store_n(&libc, file, __ATOMIC_RELEASE);
            return;
        }
        for (int name = 0; name < NEXT_NAME_COUNT; name++) {
            void *function = found[name] ? NULL : symbols_find(&symbols, names[name]);

            if (function)
                found[name] = function;
        }
    }
}

void *next_lookup(enum next_name name)
{
    if (!found[name] && !__atomic_load_n(&libc, __ATOMIC_ACQUIRE))
        search_up_to_libc();
    for (const struct link_map *file = libc; file && !found[name]; file = file->l_next) {
        struct symbols symbols = symbols_of(file->l_addr, file->l_ld);
        void *function = symbols_find(&symbols, names[name]);

        if (function)
            found[name] = function;
    }
    return found[name];
}

void next_resolve(void)
{
    next = (struct next_functions){next_lookup(NEXT_malloc),  next_lookup(NEXT_free),
                                   next_lookup(NEXT_calloc),  next_lookup(NEXT_realloc),
                                   next_lookup(NEXT_mmap),    next_lookup(NEXT_munmap),
                                   next_lookup(NEXT_mprotect)};
    /* Each forked child would look for these again, in pages that it has yet to fault in. */
    next_lookup(NEXT_execve);
    next_lookup(NEXT__exit);
}
