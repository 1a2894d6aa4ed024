/* Failures in which the kernel said no, and killed nobody. */
#include <errno.h>
#include <inttypes.h>

#include "lib/diagnose/diagnose_private.h"
#include "lib/ledger/format.h"

/* No address space is this large. */
#define IMPOSSIBLE_SIZE ((uint64_t)1 << 47)
enum { MAPPINGS_THAT_ONE_CALL_MAY_NEED = 8 };

static const struct process *failed_process(const struct verdict *verdict)
{
    const struct dump *dump = verdict->principal.dump;

    return dump->process_count > 0 && dump->processes[0].failure_count > 0 ? dump->processes : NULL;
}

static const struct failure *failure_of(const struct verdict *verdict, enum trigger trigger)
{
    const struct process *process = failed_process(verdict);

    return process && verdict->principal.dump->trigger == trigger && verdict->cause_count == 0
               ? process->failures
               : NULL;
}

static void say_where(const struct verdict *verdict, const struct failure *failure,
                      struct cause *cause)
{
    struct call_path path;

    call_path_create(&path, verdict->principal.dump, failure->stack);
    if (path.shown_count > 0)
        SAY(cause, " at %s", call_path_phrase_to_application(&path).text);
    call_path_clear(&path);
}

static void say_call(const struct verdict *verdict, const struct failure *failure,
                     struct cause *cause)
{
    SAY(cause, "%s", ledger_call_names[failure->call]);
    if (failure->size)
        SAY(cause, failure->call == CALL_PTHREAD_CREATE ? " with a stack of %s" : " of %s",
            BYTES(failure->size));
    SAY(cause, " failed");
    say_where(verdict, failure, cause);
    cause->weight = DECISIVE;
}

bool rule_bad_size(const struct verdict *verdict, struct cause *cause)
{
    const struct failure *failure = failure_of(verdict, TRIGGER_ALLOCATION_FAILURE);

    if (!failure || failure->size < IMPOSSIBLE_SIZE)
        return false;
    cause->kind = "bad-size";
    say_call(verdict, failure, cause);
    SAY(cause, ". No machine has that much");
    if ((int64_t)failure->size < -1)
        SAY(cause, ": it is the negative number %" PRId64 " taken as a size",
            (int64_t)failure->size);
    SAY(cause, ". An integer has likely overflowed, or was never set.");
    ADVISE(cause, "check how that size is computed; more memory cannot help");
    return true;
}

bool rule_map_count(const struct verdict *verdict, struct cause *cause)
{
    const struct failure *failure = failure_of(verdict, TRIGGER_ALLOCATION_FAILURE);
    uint64_t cap = verdict->principal.record->machine.max_map_count;

    if (!failure || !cap || failure->mapping_count + MAPPINGS_THAT_ONE_CALL_MAY_NEED < cap)
        return false;
    for (size_t i = 0; i < verdict->site_count; i++) {
        struct merged_site *site = verdict->sites[i];

        if (site->is_mapping &&
            site->here.blocks > max(cap / 10, cause->site ? cause->site->here.blocks : 0))
            cause->site = site;
    }
    cause->kind = "map-count";
    say_call(verdict, failure, cause);
    SAY(cause, ". The process had %s mappings, and vm.max_map_count allows %s.",
        figure_count(failure->mapping_count).text, figure_count(cap).text);
    if (cause->site)
        SAY(cause, " About %s are from %s.",
            figure_count(min(cause->site->here.blocks, failure->mapping_count)).text,
            call_path_phrase_to_application(&cause->site->path).text);
    ADVISE(cause, "make fewer and larger mappings, or have the site raise vm.max_map_count; more "
                  "memory cannot help");
    return true;
}

static bool exceeds(uint64_t present, const struct failure *failure, uint64_t limit)
{
    /* An allocator asks the kernel for more than it was asked for. */
    return limit > 0 &&
           present + failure->size + 2 * MIB + (failure->call < CALL_MMAP ? 128 * MIB : 0) > limit;
}

static void blame_rlimit(const struct verdict *verdict, const struct failure *failure,
                         struct cause *cause)
{
    const struct job *job = &verdict->principal.record->job;
    bool is_total = exceeds(failure->virtual_size, failure, failure->address_space_limit);
    uint64_t needed = (is_total ? failure->virtual_size : failure->data_size) + failure->size;

    SAY(cause, ". The limit on %s of %s refused it",
        is_total ? "address space (ulimit -v)" : "data (ulimit -d)",
        BYTES(is_total ? failure->address_space_limit : failure->data_limit));
    needed += max(needed / 8, 32 * MIB);
    if (job->scheduler == SCHEDULER_GRID_ENGINE) {
        advise_request(verdict, needed, AT_LEAST, cause);
    } else {
        text_format(cause->request, sizeof cause->request, "ulimit -%c %" PRIu64,
                    is_total ? 'v' : 'd', round_up(needed, MIB) / KIB);
        ADVISE(cause, "raise that limit to at least %s, or lift it", cause->request);
        if (job->scheduler == SCHEDULER_SLURM)
            ADVISE(cause, "; if the job did not set it, it came from the login shell or from the "
                          "site's VSizeFactor");
    }
}

bool rule_address_space(const struct verdict *verdict, struct cause *cause)
{
    const struct failure *failure = failure_of(verdict, TRIGGER_ALLOCATION_FAILURE);
    const struct machine *machine = &verdict->principal.record->machine;

    if (!failure)
        return false;
    cause->kind = "address-space";
    say_call(verdict, failure, cause);
    if (exceeds(failure->virtual_size, failure, failure->address_space_limit) ||
        exceeds(failure->data_size, failure, failure->data_limit)) {
        blame_rlimit(verdict, failure, cause);
    } else if (failure->call == CALL_PTHREAD_CREATE && failure->size < machine->memory &&
               machine->overcommit_mode != STRICT_OVERCOMMIT) {
        cause->kind = "unexplained";
        SAY(cause, ", and no limit on memory explains it. A limit on threads (ulimit -u, pids.max) "
                   "would.");
        ADVISE(cause, "start fewer threads");
        return true;
    } else if (machine->overcommit_mode == STRICT_OVERCOMMIT) {
        SAY(cause, ". The node promises no more memory than it has (vm.overcommit_memory=2), and "
                   "counts what is untouched too");
        ADVISE(cause, "request less at a time, or use a larger node");
    } else if (failure->size > machine->memory) {
        SAY(cause,
            ". The kernel's overcommit check refuses a request beyond the node's %s and its swap",
            BYTES(machine->memory));
        ADVISE(
            cause,
            "check that size; if it is right, use a larger node, or divide the data among nodes");
    } else {
        SAY(cause, ". No limit that malt-dump knows of explains that");
    }
    if (failure->virtual_size)
        SAY(cause, "; the process had %s reserved and %s resident", BYTES(failure->virtual_size),
            BYTES(failure->resident));
    if (failure->largest_gap >= failure->size && failure->largest_gap > 0)
        SAY(cause, ". Fragmentation had no part: the largest free gap was %s.",
            BYTES(failure->largest_gap));
    else
        SAY(cause,
            failure->largest_gap ? ". No free gap was large enough: the largest was %s." : ".",
            BYTES(failure->largest_gap));
    return true;
}

bool rule_locked_memory(const struct verdict *verdict, struct cause *cause)
{
    const struct failure *failure = failure_of(verdict, TRIGGER_LOCK_FAILURE);

    if (!failure)
        return false;
    uint64_t wanted =
        failure->call == CALL_MLOCKALL ? failure->virtual_size : failure->locked + failure->size;
    bool is_limit = failure->error == EPERM || failure->count == 0 ||
                    (failure->lock_limit > 0 && wanted + 8 * KIB > failure->lock_limit);

    cause->kind = "locked-memory";
    cause->weight = DECISIVE;
    if (failure->count > 0)
        say_call(verdict, failure, cause);
    else
        SAY(cause, "the program failed when it had locked or pinned all that it may");
    SAY(cause, ". It had %s locked or pinned, and its limit (ulimit -l) is %s.",
        BYTES(failure->locked),
        failure->lock_limit || failure->error == EPERM ? BYTES(failure->lock_limit) : "unlimited");
    if (is_limit)
        ADVISE(cause, "that limit is the site's setting: ask its staff to raise it on the compute "
                      "nodes; more memory cannot help");
    else
        ADVISE(cause, "the limit did not refuse it: check the address and the size");
    return true;
}

bool rule_stack_overflow(const struct verdict *verdict, struct cause *cause)
{
    const struct failure *failure = failure_of(verdict, TRIGGER_STACK_OVERFLOW);

    if (!failure)
        return false;
    bool is_main = failure->thread == failed_process(verdict)->pid || failure->size == 0;
    uint64_t size = is_main ? failure->stack_limit : failure->size;
    uint64_t more = round_up(max(4 * size, 64 * MIB), MIB);

    cause->kind = "stack-overflow";
    cause->weight = DECISIVE;
    if (is_main)
        SAY(cause, "the main thread");
    else
        SAY(cause, "thread %d", (int)failure->thread);
    SAY(cause, " overflowed its stack of %s", BYTES(size));
    say_where(verdict, failure, cause);
    SAY(cause, ". Large local or automatic arrays do that, and so does runaway recursion.");
    if (is_main)
        text_copy(cause->request, sizeof cause->request, "ulimit -s unlimited");
    else if (failure->is_openmp)
        text_format(cause->request, sizeof cause->request, "OMP_STACKSIZE=%" PRIu64 "M",
                    more / MIB);
    if (cause->request[0])
        ADVISE(cause, "%s %s before the program starts, or ", is_main ? "run" : "try",
               cause->request);
    else
        ADVISE(cause, "give the thread a larger stack (pthread_attr_setstacksize, or a larger but "
                      "finite ulimit -s), or ");
    ADVISE(cause, "allocate those arrays on the heap; more memory for the job cannot help");
    return true;
}
