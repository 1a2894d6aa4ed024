/* Runtimes that manage a heap of their own, up to a size that a setting gives. */
#ifndef MALT_DUMP_ACCOUNT_RUNTIME_H
#define MALT_DUMP_ACCOUNT_RUNTIME_H

#include "lib/account/call_path.h"

struct runtime {
    const char *name;
    const char *option, *unit; /* around a number of MiB */
    bool (*is_heap)(const struct call_path *path);
};

/* The runtime whose heap a mapping with this stack is part of, or NULL. */
const struct runtime *runtime_of_heap(const struct call_path *path);

/* The bytes that a command line allows the heap, or 0 if it has no such option. */
uint64_t runtime_heap_setting(const struct runtime *runtime, const char *command);

/* Whether a site's mappings are the arenas of Python's small objects. An arena is counted at the
 * line that first needed it, and later lines use it too. */
bool runtime_is_python_arena(const struct call_path *path, const struct site *site);

#endif
