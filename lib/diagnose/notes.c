/* What a reader should know about the evidence. */
#include <stdarg.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/diagnose/diagnose_private.h"
#include "lib/ledger/format.h"

enum { SITES_THAT_ARE_READ = 3 };

void verdict_note(struct verdict *verdict, const char *format, ...)
{
    char text[SENTENCE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printable_clean(text);
    for (size_t i = 0; i < verdict->note_count; i++)
        if (strcmp(verdict->notes[i], text) == 0)
            return;
    *ARRAY_PUSH(verdict->notes, verdict->note_count) = memory_string(text);
}

static void note_gaps(struct verdict *verdict)
{
    static const struct {
        enum ledger_gap gap;
        const char *text;
    } gaps[] = {
        {GAP_DAMAGED, "was overwritten, so some or all of its sites are missing"},
        {GAP_NO_SPACE, "ends early, for want of room in the spool or the address space, so later "
                       "allocations are missing"},
        {GAP_STALLED, "ends early, since a thread never came back from the agent, so later "
                      "allocations are missing"},

        {GAP_STACKS_FULL,
         "had more call stacks than fit, so some were shortened or lumped together"},
        {GAP_THINNED, "had more live blocks than fit, so it was sampled more thinly"},
        {GAP_DEEP_STACKS, "has stacks that were cut after their innermost 96 frames"},
    };
    _Static_assert(LEDGER_MAX_DEPTH == 96, "the last text names it");
    const struct dump *dump = verdict->principal.dump;

    for (size_t i = 0; i < ARRAY_LENGTH(gaps); i++) {
        const struct process *first = NULL;

        EACH_PROCESS (process, dump) {
            if (!first && (process->gaps & gaps[i].gap) &&
                (process == dump->processes || is_share(verdict, process->held, 5)))
                first = process;
        }
        if (first)
            verdict_note(verdict, "the record of pid %d %s", (int)first->pid, gaps[i].text);
    }
    EACH_PROCESS (process, dump) {
        if (!process->has_ledger && !process->gaps &&
            is_share(verdict, process->held - process->parts.statics - process->parts.stacks, 25) &&
            process->held > 8 * MIB)
            verdict_note(
                verdict,
                "pid %d has no profile: the agent cannot enter static, set-id, 32-bit or musl "
                "programs, "
                "nor a container that does not have it bound in, and needs room in the spool",
                (int)process->pid);
    }
    if (dump->unlisted_processes)
        verdict_note(verdict, "%u processes were too many to follow, and are not listed",
                     dump->unlisted_processes);
}

static void note_names(struct verdict *verdict)
{
    for (size_t i = 0; i < min(verdict->site_count, SITES_THAT_ARE_READ); i++) {
        const struct merged_site *site = verdict->sites[i];
        const struct code_line *line =
            site->path.shown_count ? &site->path.lines[site->path.shown[0]] : NULL;

        if (!line || line->line || !line->module || verdict_site_is_trifle(verdict, site) ||
            (i > 0 && amounts_measured(&site->all, verdict->measure) <
                          amounts_measured(&verdict->sites[0]->all, verdict->measure) / 10))
            continue;
        const char *path = line->module->path;
        if (line->module->naming == NAMING_CHANGED)
            verdict_note(verdict, "%.200s has changed since the job ran, so it cannot give lines",
                         path);
        else if (line->module->naming == NAMING_MISSING)
            verdict_note(verdict, "%.200s cannot be read from here, so it cannot give lines", path);
        else if (line->module->naming >= NAMING_SYMBOLS)
            verdict_note(verdict, "%.200s has no line numbers: compile it with -g to get them",
                         path_base(path));
        else
            verdict_note(
                verdict,
                "lines in %.200s were not looked up during the job: malt-dump report does that",
                path_base(path));
    }
}

/* The table of sites would seem to be all there was. */
static void note_static_data(struct verdict *verdict)
{
    uint64_t statics = 0;

    EACH_PROCESS (process, verdict->principal.dump) {
        statics += process->parts.statics;
    }
    if (verdict->measure == BY_PEAK && statics >= max(verdict->principal.dump->peak / 4, 8 * MIB))
        verdict_note(verdict, "about %s was static data, such as global arrays or common blocks",
                     BYTES(statics));
}

static void note_swapping(struct verdict *verdict)
{
    const struct record *record = verdict->principal.record;
    uint64_t swapped = verdict->principal.dump->usage.swapped;

    for (size_t i = 0; i < record->timeline_length; i++)
        swapped = max(swapped, record->timeline[i].usage.swapped);
    if (swapped > verdict->principal.dump->limit.bytes / 100 &&
        verdict->principal.dump->limit.source != LIMIT_NODE)
        verdict_note(verdict,
                     "the job was swapping: up to %s was swapped out, beside the figures here",
                     BYTES(swapped));
}

static bool is_of_another_program(const struct dump *dump, const struct dump *other)
{
    return dump->process_count > 0 && other->process_count > 0 &&
           process_is_victim(dump->processes) &&
           strcmp(dump->processes->command, other->processes->command) != 0;
}

static void note_other_failures(struct verdict *verdict)
{
    const struct record *record = verdict->principal.record;
    const struct dump *principal = verdict->principal.dump;

    if (!verdict->has_failed)
        return;
    if (principal->process_count > 0 && principal->processes->failure_count > 0 &&
        principal->processes->failures->went_on)
        verdict_note(verdict, "the program allocated again after that refusal, so it may have "
                              "failed for another reason");
    for (const struct dump *dump = record->dumps; dump < record->dumps + record->dump_count;
         dump++) {
        if (trigger_is_failure(dump->trigger) && dump->trigger != principal->trigger) {
            verdict_note(
                verdict,
                "there was also a failure of another kind, %s: report --dump=%u explains it",
                trigger_names[dump->trigger], dump->number);
            break;
        }
        if (dump > principal && dump->trigger == principal->trigger &&
            is_of_another_program(dump, principal)) {
            verdict_note(verdict,
                         "the cause above is that of the first failure: report --dump=%u explains "
                         "that of pid %d",
                         dump->number, (int)dump->processes->pid);
            break;
        }
    }
    if (record->undumped_failures)
        verdict_note(verdict, "%u more %s failed later on %s, with no dump",
                     record->undumped_failures,
                     record->undumped_failures == 1 ? "process" : "processes", record->job.node);
}

void notes_add_all(struct verdict *verdict)
{
    note_other_failures(verdict);
    note_gaps(verdict);
    note_names(verdict);
    note_static_data(verdict);
    note_swapping(verdict);
}
