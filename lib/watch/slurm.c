/* Asks Slurm's controller, which only a few nodes of a job that has failed may do. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/number.h"
#include "lib/system/scontrol.h"
#include "lib/watch/dump.h"

/* [days-]hours:minutes:seconds, or 0 for UNLIMITED. */
static double parse_duration(const char *text)
{
    double seconds = 0;

    for (char *end; text && *text >= '0' && *text <= '9'; text = end + 1) {
        seconds += (double)strtoul(text, &end, 10);
        if (*end != '-' && *end != ':')
            break;
        seconds *= *end == '-' ? 24 : 60;
    }
    return seconds;
}

static uint64_t parse_memory(const char *text)
{
    char *unit;
    double number = text ? strtod(text, &unit) : 0;

    if (!(number > 0 && number < 1e9))
        return 0;
    return (uint64_t)(number * (double)(*unit == 'T' ? 1024 * GIB : *unit == 'G' ? GIB : MIB));
}

static void read_job(char *text, struct job *job)
{
    double limit = parse_duration(scontrol_field(text, "RunTime", "TimeLimit"));
    double run = parse_duration(scontrol_field(text, "RunTime", "RunTime"));
    uint64_t per_cpu = parse_memory(scontrol_field(text, "MinCPUsNode", "MinMemoryCPU"));
    uint64_t per_node = parse_memory(scontrol_field(text, "MinCPUsNode", "MinMemoryNode"));

    if (limit > 0) {
        job->time_limit_s = limit;
        job->ends_at = clock_seconds(clock_read_us(CLOCK_REALTIME)) - run + limit;
    }
    if (job->request_form == REQUEST_UNKNOWN && (per_cpu || per_node)) {
        job->request_form = per_cpu ? REQUEST_PER_CPU : REQUEST_PER_NODE;
        job->request_bytes = per_cpu ? per_cpu : per_node;
    }
}

void slurm_complete_job(struct job *job)
{
    char text[8192];

    if (!scontrol_show("job", job->id, text, sizeof text))
        return;
    read_job(text, job);

    const char *name = scontrol_field(text, "Partition", "Partition");
    char partition[128];

    text_copy(partition, sizeof partition, name ? name : "");
    partition[strcspn(partition, " ,\n")] = '\0';
    if (scontrol_show("node", job->node, text, sizeof text))
        job->node_memory =
            excess(parse_memory(scontrol_field(text, "RealMemory", "RealMemory")),
                   parse_memory(scontrol_field(text, "MemSpecLimit", "MemSpecLimit")));
    if (partition[0] && scontrol_show("partition", partition, text, sizeof text)) {
        /* The line begins with one of two fields, by the form of the partition's default. */
        const char *field = strstr(text, " MaxMemPerNode=");
        uint64_t allowed = parse_memory(field ? field + strlen(" MaxMemPerNode=") : NULL);

        if (allowed && (!job->node_memory || allowed < job->node_memory))
            job->node_memory = allowed;
    }
}

struct slurm_config slurm_read_config(void)
{
    static char text[32768];

    if (!scontrol_show("config", NULL, text, sizeof text))
        return (struct slurm_config){0};
    return (struct slurm_config){
        .kills_over_memory = scontrol_config_lists(text, "JobAcctGatherParams", "OverMemoryKill"),
        .tracks_by_cgroup = scontrol_config_lists(text, "ProctrackType", "proctrack/cgroup")};
}
