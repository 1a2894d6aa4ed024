/* Causes that a list of allocation sites would not show. */
#include <stdlib.h>
#include <string.h>

#include "lib/diagnose/diagnose_private.h"
#include "lib/options/value.h"

enum { MIN_WORKERS = 4 };

static const struct process *process_with_most(const struct dump *dump, size_t offset_in_parts)
{
    const struct process *found = NULL;
    uint64_t largest = 0;

    EACH_PROCESS (process, dump) {
        uint64_t bytes = *(const uint64_t *)((const char *)&process->parts + offset_in_parts);

        if (bytes > largest) {
            found = process;
            largest = bytes;
        }
    }
    return found;
}

static void advise_more(const struct verdict *verdict, uint64_t more, struct cause *cause)
{
    uint64_t used = verdict->principal.dump->used;

    advise_request(verdict, used + max(more, used / 4), AT_LEAST, cause);
}

static const char *clear_the_heap(const struct verdict *verdict)
{
    return is_share(verdict, verdict->parts[PART_HEAP] + verdict->parts[PART_MAPPINGS], 20)
               ? ""
               : " The heap is not at fault.";
}

/* NULL for a file that its owner could keep elsewhere. */
static const char *name_of_nameless(const char *path)
{
    if (text_starts_with(path, "/dev/zero"))
        return "a shared anonymous mapping";
    if (text_starts_with(path, "/SYSV"))
        return "a System V segment";
    return text_starts_with(path, "/memfd:") ? path : NULL;
}

static void name_shared_file(const struct dump *dump, const struct shared_file *file,
                             struct cause *cause)
{
    const char *name = name_of_nameless(file->path);

    SAY(cause, "%.120s (%s", name ? name : file->path, BYTES(file->size));
    EACH_PROCESS (process, dump) {
        if (file->holder && process->pid == file->holder)
            SAY(cause, ", held by %s", process_phrase(process).text);
    }
    SAY(cause, ")");
}

bool rule_shared_memory(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    uint64_t shared = verdict->parts[PART_SHARED];

    if (!is_share(verdict, shared, 25))
        return false;
    cause->kind = "shared-memory";
    cause->weight = (double)shared;
    SAY(cause,
        "%s is shared memory, or files on a file system in memory, which count against the limit",
        BYTES(shared));
    for (size_t i = 0;
         i < min(dump->shared_file_count, 2) && dump->shared_files[i].size >= shared / 10; i++) {
        SAY(cause, i ? ", " : ": ");
        name_shared_file(dump, &dump->shared_files[i], cause);
    }
    SAY(cause, ".%s", clear_the_heap(verdict));
    if (dump->shared_file_count == 0 || !name_of_nameless(dump->shared_files->path))
        ADVISE(cause, "keep such files on a disk, or ");
    advise_more(verdict, 0, cause);
    return true;
}

bool rule_fork_copy(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    const struct process *child = process_with_most(dump, offsetof(struct parts, copied));
    uint64_t copied = verdict->parts[PART_COPIED];
    uint64_t still_shared = 0;
    uint64_t largest = 0;
    size_t children = 0;

    if (!child || !is_share(verdict, copied, 18))
        return false;
    EACH_PROCESS (process, dump) {
        bool is_worker = process->forked && process->parent == child->parent;

        children += is_worker;
        still_shared += is_worker ? excess(process->memory.anonymous, process->held) : 0;
    }
    for (size_t i = 0; i < verdict->site_count; i++) {
        for (size_t j = 0; j < verdict->sites[i]->holding_count; j++) {
            const struct holding *holding = &verdict->sites[i]->holdings[j];

            if (holding->is_here && holding->process->pid == child->parent &&
                holding->resident > largest) {
                largest = holding->resident;
                cause->site = verdict->sites[i];
            }
        }
    }
    cause->kind = "fork-copy";
    cause->weight = 10 * (double)copied;
    SAY(cause,
        "%zu forked %s wrote to pages inherited from pid %d, and so copied %s of them with no new "
        "allocation.",
        children, children == 1 ? "child" : "children", (int)child->parent, BYTES(copied));
    if (cause->site)
        SAY(cause, " The parent's largest data, counted once, is from %s.",
            call_path_phrase_to_application(&cause->site->path).text);
    ADVISE(cause, "use fewer workers, or data that they do not write to (in Python, numpy arrays "
                  "and not lists); for all to copy all, ");
    advise_request(verdict, dump->used + still_shared + dump->used / 16, ENOUGH, cause);
    return true;
}

bool rule_retention(const struct verdict *verdict, struct cause *cause)
{
    const struct process *process =
        process_with_most(verdict->principal.dump, offsetof(struct parts, retained));
    uint64_t retained = verdict->parts[PART_RETAINED];

    /* What it never allocated through us, it cannot have freed. */
    if (!process || !is_share(verdict, retained, 20) ||
        process->peak_live < process->parts.retained / 2)
        return false;
    cause->kind = "allocator-retention";
    cause->weight = 10 * (double)retained;
    SAY(cause,
        "%s had been freed, but the allocator kept it: blocks that are still in use pin the heap. "
        "Only %s was live.",
        BYTES(retained), BYTES(verdict->parts[PART_HEAP]));
    if (text_starts_with(process->allocator, "libc"))
        ADVISE(cause,
               "call malloc_trim(0) after freeing, or set MALLOC_MMAP_THRESHOLD_=16384%s; else ",
               process->threads > 1 ? " and MALLOC_ARENA_MAX=2" : "");
    else
        ADVISE(cause, "tell %.40s to release freed memory sooner; else ", process->allocator);
    advise_more(verdict, 0, cause);
    return true;
}

bool rule_thread_stacks(const struct verdict *verdict, struct cause *cause)
{
    const struct process *process =
        process_with_most(verdict->principal.dump, offsetof(struct parts, stacks));
    uint64_t stacks = verdict->parts[PART_STACKS];

    if (!process || !is_share(verdict, stacks, 25))
        return false;
    cause->kind = "thread-stacks";
    cause->weight = 3 * (double)stacks;
    SAY(cause, "%s is on stacks, apart from the heap: pid %d had %s %s, using about %s each.",
        BYTES(stacks), (int)process->pid, figure_count(process->threads).text,
        process->threads == 1 ? "thread" : "threads",
        BYTES(process->parts.stacks / max(process->threads, 1)));
    ADVISE(cause, "use %ssmaller local arrays, or ",
           process->threads > 1 ? "fewer threads or " : "");
    advise_more(verdict, 0, cause);
    return true;
}

bool rule_dirty_cache(const struct verdict *verdict, struct cause *cause)
{
    uint64_t dirty = verdict->parts[PART_DIRTY];

    if (!is_share(verdict, dirty, 30))
        return false;
    cause->kind = "dirty-cache";
    cause->weight = 2 * (double)dirty;
    SAY(cause,
        "%s was file data that had been written but had not reached the storage: the job wrote "
        "faster than that could take it.%s",
        BYTES(dirty), clear_the_heap(verdict));
    ADVISE(cause, "call fsync now and then while writing, or write to a local disk, and tell the "
                  "site's staff");
    return true;
}

bool rule_huge_pages(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    bool is_sparse = false;

    EACH_PROCESS (process, dump) {
        is_sparse |= process->has_sparse_huge_pages && is_share(verdict, process->held * 10, 30);
    }
    if (!is_sparse || !is_share(verdict, dump->usage.huge, 40))
        return false;
    cause->kind = "huge-pages";
    cause->weight = 12 * (double)dump->usage.huge;
    SAY(cause,
        "%s is in transparent huge pages (mode: %s), and those that were examined are nearly "
        "empty: one byte written makes 2 MiB resident.",
        BYTES(dump->usage.huge), verdict->principal.record->machine.huge_page_mode);
    ADVISE(cause, "turn huge pages off for that memory, with madvise(MADV_NOHUGEPAGE) or "
                  "prctl(PR_SET_THP_DISABLE)");
    return true;
}

/* The setting in a command line that lets a runtime's heap grow to that many bytes. */
static uint64_t heap_setting(const char *command, const char *option, bool counts_in_mib,
                             char *setting, size_t size)
{
    const char *found = NULL;
    struct error unused;
    uint64_t bytes = 0;

    for (const char *at = command; (at = strstr(at, option)); at++)
        found = at + 1; /* the last one counts */
    if (!found)
        return 0;
    text_format(setting, size, "%.*s", (int)strcspn(found, " "), found);
    value_size(setting + strlen(option) - 1, SPELLING_MALT, &bytes, &unused);
    return counts_in_mib && bytes < GIB ? bytes * MIB : bytes;
}

static bool blame_heap_setting(const struct verdict *verdict, const struct process *process,
                               struct cause *cause)
{
    static const struct {
        const char *option, *advice;
        bool counts_in_mib;
    } runtimes[] = {{" -Xmx", "-Xmx%llum", false},
                    {" --max-old-space-size=", "--max-old-space-size=%llu", true}};
    uint64_t limit = verdict->principal.dump->limit.bytes;
    char setting[48];

    for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++) {
        uint64_t heap = heap_setting(process->command, runtimes[i].option,
                                     runtimes[i].counts_in_mib, setting, sizeof setting);

        if (heap < limit / 4 * 3 || !is_share(verdict, process->held, 50))
            continue;
        SAY(cause,
            "%s lets the runtime's heap grow to %s under a limit of %s, and the runtime needs "
            "memory beside its heap.",
            setting, BYTES(heap), BYTES(limit));
        ADVISE(cause, "use ");
        ADVISE(cause, runtimes[i].advice, (unsigned long long)(limit / 3 * 2 / MIB));
        ADVISE(cause, ", or ");
        advise_request(verdict, heap + max(heap / 3, 128 * MIB), ENOUGH, cause);
        return true;
    }
    return false;
}

static bool blame_pool(const struct verdict *verdict, const struct process *worker,
                       struct cause *cause)
{
    const struct record *record = verdict->principal.record;
    uint32_t workers = 0;
    uint64_t held = 0;

    EACH_PROCESS (process, verdict->principal.dump) {
        if (process->parent == worker->parent && process->rank == worker->rank &&
            process->held >= worker->held / 8) {
            workers++;
            held += process->held;
        }
    }
    if (!record->job.cpus || workers < max(2 * (uint64_t)record->job.cpus, MIN_WORKERS) ||
        workers < record->machine.cpus ||
        workers > record->machine.cpus + record->machine.cpus / 4 + 1 ||
        !is_share(verdict, held, 50))
        return false;
    SAY(cause,
        "%u workers of pid %d held %s. That fits the node's %u CPUs, but the job has %u: the pool "
        "seems to be sized by the node.",
        workers, (int)worker->parent, BYTES(held), record->machine.cpus, record->job.cpus);
    ADVISE(cause, "start %u %s; in Python, len(os.sched_getaffinity(0)) and not os.cpu_count()",
           record->job.cpus, record->job.cpus == 1 ? "worker" : "workers");
    return true;
}

bool rule_runtime_heap(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;

    cause->kind = "runtime-heap";
    cause->weight = 20 * (double)verdict->parts_total;
    return dump->process_count > 0 && (blame_heap_setting(verdict, dump->processes, cause) ||
                                       blame_pool(verdict, dump->processes, cause));
}

/* Runs last. */
bool rule_unexplained(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    uint64_t unexplained = verdict->parts[PART_UNEXPLAINED];
    const struct process *unrecorded = NULL;

    if (!is_share(verdict, unexplained, 35) && verdict->cause_count > 0)
        return false;
    EACH_PROCESS (process, dump) {
        if (!process->has_ledger && (!unrecorded || process->held > unrecorded->held))
            unrecorded = process;
    }
    cause->kind = "unexplained";
    cause->weight = (double)unexplained / 2;
    if (is_share(verdict, unexplained, 35))
        SAY(cause, "%s of %s could not be traced to a line or a kind of memory.",
            BYTES(unexplained), BYTES(verdict->parts_total));
    else
        SAY(cause, "no single cause stands out. The report shows how the %s divide.",
            BYTES(verdict->parts_total));
    if (unrecorded && is_share(verdict, unrecorded->held, 25))
        SAY(cause,
            " Pid %d held about %s, and no allocation of it was recorded, as happens with a static "
            "program.",
            (int)unrecorded->pid, BYTES(unrecorded->held));
    advise_more(verdict, 0, cause);
    return true;
}
