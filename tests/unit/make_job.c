/* make-job FOLDER NODES RANKS: the records of a large job that never ran. Each rank has 10 MiB at
 * each of 12 sites, but for rank 5, which has 8 GiB more at `hoard` and was killed. */
#include <limits.h>
#include <stdlib.h>

#include "tests/unit/made_up.h"

enum { SITES = 12, GREEDY_RANK = 5 };

static struct record node_record(uint32_t node, uint32_t nodes, uint32_t ranks)
{
    struct record record = made_up_record(node, 8 * GIB + (uint64_t)ranks * SITES * 10 * MIB);
    struct dump *dump = record.dumps;

    record.job.node_count = nodes;
    record.job.local_tasks = record.job.cpus = ranks;
    if (node > 0) {
        dump->trigger = TRIGGER_PEER;
        dump->hit_limit = false;
        dump->kills = 0;
    }
    for (uint32_t i = 0; i < ranks; i++) {
        int32_t rank = (int32_t)(node * ranks + (i + GREEDY_RANK) % ranks);
        struct process *process = made_up_process(&record, rank, "./solver input.nml");

        if (rank == GREEDY_RANK)
            made_up_site(&record, process, "hoard", 8 * GIB, 8 * GIB, 1);
        for (int site = 0; site < SITES; site++) {
            char function[32];

            text_format(function, sizeof function, "field_%d", site);
            made_up_site(&record, process, function, 10 * MIB, 10 * MIB, 10);
        }
    }
    dump->used = dump->peak = dump->usage.used;
    return record;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;

    uint32_t nodes = (uint32_t)strtoul(argv[2], NULL, 10);
    for (uint32_t node = 0; node < nodes; node++) {
        struct record record = node_record(node, nodes, (uint32_t)strtoul(argv[3], NULL, 10));
        char path[PATH_MAX];

        text_format(path, sizeof path, "%s/node-7.0-%s.json", argv[1], record.job.node);
        FILE *file = fopen(path, "w");
        if (!file)
            return 1;
        record_write(file, &record, NULL, 0, record.dumps);
        record_clear(&record);
        if (fclose(file) != 0)
            return 1;
    }
    return 0;
}
