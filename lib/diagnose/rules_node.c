/* Kills that the job's own limit did not cause. */
#include <stdlib.h>

#include "lib/diagnose/diagnose_private.h"

static const struct process *bound_victim(const struct dump *dump)
{
    for (size_t i = 0; i < dump->process_count; i++)
        if (process_is_victim(&dump->processes[i]) && dump->processes[i].is_numa_bound)
            return &dump->processes[i];
    return NULL;
}

static bool lists_node(const char *list, int32_t index)
{
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        long first = strtol(list, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

        if (index >= first && index <= last)
            return true;
    }
    return false;
}

bool rule_numa_bound(const struct verdict *verdict, struct cause *cause)
{
    const struct machine *machine = &verdict->principal.record->machine;
    const struct process *victim = bound_victim(verdict->principal.dump);
    uint64_t allowed = 0;
    uint64_t free_elsewhere = 0;

    for (size_t i = 0; victim && i < machine->numa_node_count; i++) {
        if (lists_node(victim->numa_nodes, machine->numa_nodes[i].index))
            allowed += machine->numa_nodes[i].memory;
        else
            free_elsewhere += machine->numa_nodes[i].free;
    }
    if (!victim || verdict->principal.dump->node_available < machine->memory / 16)
        return false;
    cause->kind = "numa-bound";
    cause->weight = DECISIVE;
    SAY(cause,
        "pid %d may use only NUMA node %s, with %s of this node's %s. The other NUMA nodes had %s "
        "free just after the kill.",
        (int)victim->pid, victim->numa_nodes, BYTES(allowed), BYTES(machine->memory),
        BYTES(free_elsewhere));
    ADVISE(cause, "drop the memory binding (--mem-bind, numactl --membind), or spread the tasks "
                  "over all NUMA nodes; asking for more will not help");
    return true;
}

bool rule_node_short(const struct verdict *verdict, struct cause *cause)
{
    const struct dump *dump = verdict->principal.dump;
    uint64_t memory = verdict->principal.record->machine.memory;
    bool is_within = verdict->parts_total <= dump->limit.bytes && dump->limit.source != LIMIT_NODE;

    if (verdict->cause_count > 0)
        return false;
    cause->kind = "node-short";
    cause->weight = DECISIVE;
    if (is_within) {
        SAY(cause,
            "the node was short of memory, not the job: at the last look it held %s of its %s, and "
            "that limit did not cause the kill.",
            BYTES(verdict->parts_total), BYTES(dump->limit.bytes));
        ADVISE(cause, "run it again, and tell the site's staff about this node; asking for more "
                      "helps only by keeping other jobs off it");
    } else {
        SAY(cause,
            "the node ran out of memory: no limit held the job back, and at the last look it had "
            "%s of the node's %s.",
            BYTES(verdict->parts_total), BYTES(memory));
        ADVISE(cause, "use less memory, or a node with more of it free");
        cause->weight = 0; /* what the job did with it says more */
    }
    return true;
}
