/* Splits what the principal node held into parts that add up to the kernel's figure. */
#include "lib/diagnose/diagnose_private.h"

const struct part_name part_names[PART_COUNT] = {
    [PART_HEAP] = {"heap", "live heap"},
    [PART_RETAINED] = {"retained", "freed, but kept by the allocator"},
    [PART_MAPPINGS] = {"mappings", "anonymous mappings"},
    [PART_STACKS] = {"stacks", "stacks"},
    [PART_STATIC] = {"static", "static data"},
    [PART_COPIED] = {"copied", "pages that forked children copied"},
    [PART_SHARED] = {"shared", "shared memory and files in memory"},
    [PART_KERNEL] = {"kernel", "kernel and page tables"},
    [PART_DIRTY] = {"dirty", "file data waiting to be written"},
    [PART_SCHEDULER] = {"scheduler", "the scheduler's own processes"},
    [PART_OWN] = {"malt_dump", "malt-dump itself"},
    [PART_UNEXPLAINED] = {"unexplained", "unexplained"},
};

static void scale_to_fit(uint64_t *parts, enum part first, enum part last, uint64_t room)
{
    uint64_t sum = 0;

    for (enum part part = first; part <= last; part++)
        sum += parts[part];
    for (enum part part = first; sum > room && part <= last; part++)
        parts[part] = (uint64_t)((double)parts[part] * (double)room / (double)sum);
}

void account_for_limit(struct verdict *verdict)
{
    const struct dump *dump = verdict->principal.dump;
    const struct usage *usage = &dump->usage;
    uint64_t *parts = verdict->parts;
    uint64_t ledgers = 0;
    uint64_t held = 0;
    uint64_t sum = 0;

    EACH_PROCESS (process, dump) {
        parts[PART_HEAP] += process->parts.heap;
        parts[PART_RETAINED] += process->parts.retained;
        parts[PART_MAPPINGS] += process->parts.mappings;
        parts[PART_STACKS] += process->parts.stacks;
        parts[PART_STATIC] += process->parts.statics;
        parts[PART_COPIED] += process->parts.copied;
        ledgers += process->own;
        held += process->held;
    }
    parts[PART_SHARED] = excess(usage->shared, ledgers);
    parts[PART_KERNEL] = usage->kernel;
    parts[PART_DIRTY] =
        dump->hit_limit ? usage->dirty : 0; /* only then did it take room from the job */
    parts[PART_SCHEDULER] = dump->limit.cgroup[0] ? dump->scheduler : 0;
    parts[PART_OWN] = min(ledgers, usage->shared) + (dump->limit.cgroup[0] ? dump->own : 0);

    /* Where the limit is the node's or an address space's, only the job's own part is of interest.
     */
    bool is_measured = dump->limit.source != LIMIT_NODE && dump->limit.source != LIMIT_RLIMIT;
    if (!is_measured)
        parts[PART_SHARED] = parts[PART_KERNEL] = parts[PART_OWN] = 0;
    if (dump->hit_limit)
        verdict->parts_total = dump->used;
    else
        verdict->parts_total =
            is_measured ? max(usage->used, dump->trigger == TRIGGER_FULL ? 0 : dump->used) : held;

    /* The processes were not all measured at the kernel's instant. */
    scale_to_fit(parts, PART_SHARED, PART_OWN, verdict->parts_total);
    for (enum part part = PART_SHARED; part <= PART_OWN; part++)
        sum += parts[part];
    scale_to_fit(parts, PART_HEAP, PART_COPIED, excess(verdict->parts_total, sum));
    for (enum part part = PART_HEAP; part <= PART_COPIED; part++)
        sum += parts[part];
    parts[PART_UNEXPLAINED] = excess(verdict->parts_total, sum);
}
