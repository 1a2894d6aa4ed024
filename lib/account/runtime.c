#include "lib/account/runtime.h"

#include <string.h>

#include "lib/base/number.h"
#include "lib/base/text.h"
#include "lib/options/value.h"

static bool begins_in(const struct call_path *path, const char *module)
{
    return path->count > 0 && path->lines->module &&
           text_starts_with(path_base(path->lines->module->path), module);
}

static bool passes_through(const struct call_path *path, const char *word)
{
    for (size_t i = 0; i < path->count; i++)
        if (strstr(path->lines[i].function, word))
            return true;
    return false;
}

static bool is_java_heap(const struct call_path *path)
{
    return begins_in(path, "libjvm.") && !passes_through(path, "metaspace::") &&
           !passes_through(path, "CodeHeap::") && !passes_through(path, "guard_pages");
}

static bool is_v8_heap(const struct call_path *path)
{
    return (begins_in(path, "node") || begins_in(path, "libnode.")) &&
           passes_through(path, "v8::internal::MemoryAllocator::");
}

static const struct runtime runtimes[] = {{"Java", "-Xmx", "m", is_java_heap},
                                          {"Node", "--max-old-space-size=", "", is_v8_heap}};

const struct runtime *runtime_of_heap(const struct call_path *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++)
        if (runtimes[i].is_heap(path))
            return &runtimes[i];
    return NULL;
}

uint64_t runtime_heap_setting(const struct runtime *runtime, const char *command)
{
    const char *found = NULL;
    struct error unused;
    uint64_t bytes = 0;
    char value[32];

    /* The last one counts. */
    for (const char *at = command; (at = strstr(at, runtime->option)); at++)
        if (at > command && at[-1] == ' ')
            found = at + strlen(runtime->option);
    if (!found)
        return 0;
    text_format(value, sizeof value, "%.*s%s", (int)strcspn(found, " "), found,
                runtime->unit[0] ? "" : "M");
    value_size(value, SPELLING_MALT, &bytes, &unused);
    return bytes;
}

bool runtime_is_python_arena(const struct call_path *path, const struct site *site)
{
    /* Their size before Python 3.10, and since. */
    uint64_t size = site->allocations ? site->allocated / site->allocations : 0;

    return site->kind == SITE_MAPPING &&
           (begins_in(path, "python") || begins_in(path, "libpython")) &&
           (difference(size, 256 * KIB) < 64 * KIB || difference(size, MIB) < 256 * KIB);
}
