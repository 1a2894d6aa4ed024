/* Says what to ask for, in the scheduler's words and in the form that the job used. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/diagnose/diagnose_private.h"

/* Up to two digits: "130M", "4500M", "30G". */
static struct figure request_size(uint64_t bytes)
{
    bool in_gib = bytes >= 10 * GIB;
    uint64_t units = round_up(max(bytes, 1), in_gib ? GIB : MIB) / (in_gib ? GIB : MIB);
    uint64_t step = 1;
    struct figure figure;

    while (units / step >= 100)
        step *= 10;
    text_format(figure.text, sizeof figure.text, "%" PRIu64 "%c", round_up(units, step),
                in_gib ? 'G' : 'M');
    return figure;
}

static void write_request(const struct verdict *verdict, uint64_t bytes, char *text, size_t size)
{
    const struct job *job = &verdict->principal.record->job;
    const struct limit *limit = &verdict->principal.dump->limit;
    /* A step with an srun --mem of its own is no multiple of the job's request. */
    bool is_shared_out = job->request_form >= REQUEST_PER_CPU && job->request_bytes > 0 &&
                         job->request_bytes <= limit->bytes &&
                         limit->bytes % job->request_bytes < MIB;
    uint64_t shares = is_shared_out ? limit->bytes / job->request_bytes : 1;
    const char *form = "%s";

    if (job->scheduler == SCHEDULER_SLURM && !is_shared_out)
        form = "--mem=%s";
    else if (job->scheduler == SCHEDULER_SLURM)
        form = job->request_form == REQUEST_PER_CPU ? "--mem-per-cpu=%s" : "--mem-per-gpu=%s";
    else if (job->scheduler == SCHEDULER_HTCONDOR)
        form = "request_memory=%s";
    else if (job->scheduler == SCHEDULER_GRID_ENGINE)
        form = "h_vmem=%s";
    text_format(text, size, form, request_size(bytes / shares).text);
}

static uint64_t node_memory(const struct verdict *verdict)
{
    const struct record *record = verdict->principal.record;

    return record->job.node_memory ? record->job.node_memory : record->machine.memory;
}

bool advice_fits_node(const struct verdict *verdict, uint64_t bytes)
{
    return bytes <= node_memory(verdict) || node_memory(verdict) == 0;
}

static size_t ranks_here(const struct verdict *verdict)
{
    size_t ranks = 0;

    EACH_PROCESS (process, verdict->principal.dump) {
        ranks +=
            process->rank >= 0 && !process->forked && is_share(verdict, process->held * 100, 25);
    }
    return max(ranks, verdict->principal.record->job.local_tasks);
}

void advise_request(const struct verdict *verdict, uint64_t bytes, enum certainty certainty,
                    struct cause *cause)
{
    const struct job *job = &verdict->principal.record->job;
    const struct limit *limit = &verdict->principal.dump->limit;
    size_t ranks = ranks_here(verdict);

    if (!advice_fits_node(verdict, bytes)) {
        size_t fitting = (size_t)((double)ranks * (double)node_memory(verdict) / (double)bytes);

        ADVISE(cause, "it needs %s%s, and this node has only %s: use ",
               certainty == AT_LEAST ? "at least " : "", BYTES(bytes), BYTES(node_memory(verdict)));
        if (fitting > 0 && job->scheduler == SCHEDULER_SLURM) {
            text_format(cause->request, sizeof cause->request, "--ntasks-per-node=%zu", fitting);
            ADVISE(cause, "more nodes, with %s --mem=0, or ", cause->request);
        }
        ADVISE(cause, "a larger node");
        return;
    }
    write_request(verdict, bytes, cause->request, sizeof cause->request);
    const char *verb = job->scheduler == SCHEDULER_NONE ? "give it" : "ask for";
    ADVISE(cause, "%s %s%s", certainty == GUESS ? "try" : verb,
           certainty == AT_LEAST ? "at least " : "", cause->request);
    if (job->scheduler == SCHEDULER_SLURM && limit->scope == SCOPE_STEP &&
        job->step_memory < job->job_memory)
        ADVISE(cause, " on the srun line (the job has %s on this node)", BYTES(job->job_memory));
}

struct endings {
    uint64_t peak;
    bool has_failed, has_unseen;
};

/* A request has to hold each of the job's steps, and a step's own watcher sees its peak best. */
static struct endings gather_endings(const struct verdict *verdict, const char *only_step)
{
    struct endings endings = {0};

    for (const struct record *record = verdict->records;
         record < verdict->records + verdict->record_count; record++) {
        if (only_step && strcmp(record->job.step, only_step) != 0)
            continue;
        for (const struct dump *dump = record->dumps; dump < record->dumps + record->dump_count;
             dump++) {
            endings.peak = max(endings.peak, dump->peak);
            endings.has_failed |=
                trigger_is_failure(dump->trigger) || strcmp(dump->detail, DETAIL_FAILED) == 0;
            endings.has_unseen |= strcmp(dump->detail, DETAIL_UNSEEN) == 0;
        }
    }
    return endings;
}

void advise_healthy_job(struct verdict *verdict)
{
    const struct dump *dump = verdict->principal.dump;
    const struct job *job = &verdict->principal.record->job;
    bool is_one_step = job->scheduler == SCHEDULER_SLURM && verdict->focus.step &&
                       strcmp(job->step, BATCH_STEP) != 0 && !text_starts_with(job->step, "run");
    struct endings endings = gather_endings(verdict, is_one_step ? job->step : NULL);
    uint64_t peak = endings.peak;
    /* Runs differ, and Slurm's own processes count against a job. */
    uint64_t needed = peak + peak / 8 + 16 * MIB;
    struct cause cause = {0};

    if (endings.has_failed) {
        text_copy(verdict->advice, sizeof verdict->advice,
                  "all or part of this run failed or was stopped, so a whole one may need more");
        return;
    }
    if (endings.has_unseen && dump->limit.source != LIMIT_NODE) {
        advise_request(verdict, needed, AT_LEAST, &cause);
        ADVISE(&cause, " (a lower bound: the agent could not enter one of its programs, so a peak "
                       "in that one's last seconds was not seen)");
        text_copy(verdict->advice, sizeof verdict->advice, cause.advice);
        return;
    }
    if (dump->limit.source == LIMIT_NODE) {
        needed = verdict->ranks.held.most;
        EACH_PROCESS (process, dump) {
            needed = max(needed, process->held);
        }
        text_format(verdict->advice, sizeof verdict->advice,
                    "its largest process held %s %s at its peak",
                    endings.has_unseen ? "at least" : "about", BYTES(needed));
        return;
    }
    if (is_one_step)
        ADVISE(&cause, "for this step alone, ");
    else if (peak > verdict->peak + verdict->peak / 50)
        ADVISE(&cause, "one of its steps reached %s; ", BYTES(peak));
    if (needed <= dump->limit.bytes && needed >= dump->limit.bytes / 10 * 8) {
        ADVISE(&cause, "the request fits: keep it");
    } else {
        if (peak > dump->limit.bytes)
            ADVISE(&cause, "it went over that limit: ");
        else
            ADVISE(&cause, needed < dump->limit.bytes ? "less would do: "
                                                      : "that leaves little to spare: ");
        advise_request(verdict, needed, ENOUGH, &cause);
    }
    text_copy(verdict->advice, sizeof verdict->advice, cause.advice);
    text_copy(verdict->request, sizeof verdict->request, cause.request);
}
