/* HotSpot, from 11 to 25. Its launcher loads it after the agent has started, so it is looked for
 * only when a process fails. */
#include <string.h>

#include "agent/os/code.h"
#include "agent/stack/runtimes/file_symbols.h"
#include "agent/stack/runtimes/peek.h"
#include "agent/stack/runtimes/runtime.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"
#include "lib/base/text.h"

#define METASPACE_ERRORS "_ZN10Exceptions37_out_of_memory_error_metaspace_errorsE"
#define CLASS_SPACE_ERRORS "_ZN10Exceptions43_out_of_memory_error_class_metaspace_errorsE"
#define ANY_REPORTED "_ZZ25report_java_out_of_memoryPKcE22out_of_memory_reported"
#define COUNTERS_START "_ZN10PerfMemory6_startE"
#define COUNTERS_SIZE "_ZN10PerfMemory9_capacityE"

enum { MAX_LIBRARIES = 4096 };

/* Another thread may be unloading a library. */
static bool find_jvm(struct link_map *library, char *path, size_t size)
{
    const struct link_map *at = &_r_debug ? _r_debug.r_map : NULL;

    for (int i = 0; i < MAX_LIBRARIES && at && peek((uintptr_t)at, library, sizeof *library); i++) {
        uintptr_t name = (uintptr_t)library->l_name;
        size_t length = size - 1;

        memset(path, 0, size);
        if (!peek(name, path, length))
            peek(name, path, min(length, kernel_page_size - name % kernel_page_size));
        if (text_ends_with(path, "/libjvm.so"))
            return true;
        at = library->l_next;
    }
    return false;
}

static uint64_t read_variable(const struct link_map *jvm, const char *path, const char *name)
{
    struct file_symbol symbol = file_symbol_find(path, jvm->l_addr, name);
    uint64_t value = 0;

    return symbol.address && symbol.size <= sizeof value &&
                   peek(symbol.address, &value, symbol.size)
               ? value
               : 0;
}

/* The JVM has removed the file by now, but keeps it mapped. */
static bool read_counters(const struct link_map *jvm, const char *path, struct heap_counters *heap,
                          uint64_t *collected_ms)
{
    uintptr_t start = read_variable(jvm, path, COUNTERS_START);
    size_t size = min(read_variable(jvm, path, COUNTERS_SIZE), JVM_COUNTERS_SIZE);

    return start && size && kernel_can_read_all(start, size) &&
           heap_read_jvm_counters((const char *)start, size, heap, collected_ms);
}

static bool ended_at_limit(const struct runtime_end *end, struct heap_counters *heap)
{
    struct link_map jvm;
    char path[1024];
    uint64_t collected_ms = 0;

    if (end->is_abort || !find_jvm(&jvm, path, sizeof path) ||
        !read_counters(&jvm, path, heap, &collected_ms))
        return false;
    /* It collects the whole heap just before it gives up. An earlier error was handled. */
    if (clock_read_us(CLOCK_REALTIME) > collected_ms * MILLISECOND + GIVING_UP_SECONDS * SECOND)
        return false;
    /* Errors for threads and direct buffers are not reported in this way. */
    return read_variable(&jvm, path, ANY_REPORTED) &&
           !read_variable(&jvm, path, METASPACE_ERRORS) &&
           !read_variable(&jvm, path, CLASS_SPACE_ERRORS);
}

const struct runtime java_runtime = {.ended_at_limit = ended_at_limit};
