#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/hash.h"
#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/diagnose/diagnose_private.h"

/* A dump of another step belongs to the same story only if it is this close in time. */
#define SAME_STORY_S 120.0
enum { LONGEST_COMMAND = 44 };

static double time_of(struct view view)
{
    return view.record->job.started_at + view.dump->time_s;
}

static double fullness(struct view view)
{
    return (double)(view.dump->trigger == TRIGGER_EXIT ? view.dump->peak : view.dump->used) /
           (double)view.dump->limit.bytes;
}

static bool has_rank(const struct dump *dump, int32_t rank)
{
    EACH_PROCESS (process, dump) {
        if (process->rank == rank)
            return true;
    }
    return false;
}

static bool is_in_focus(struct view view, const struct focus *focus)
{
    return (!focus->is_step_alone || strcmp(view.record->job.step, focus->step) == 0) &&
           (!focus->node || strcmp(view.record->job.node, focus->node) == 0) &&
           (!focus->dump || view.dump->number == focus->dump) &&
           (!focus->has_rank || has_rank(view.dump, focus->rank));
}

/* A script may well go on after a helper is refused memory, so a kill matters more. */
static int gravity(const struct dump *dump)
{
    return trigger_is_failure(dump->trigger) + trigger_is_kill(dump->trigger);
}

/* The first of a record's gravest failures or, if it has none, its last dump. */
static struct view main_view(const struct record *record, const struct focus *focus)
{
    struct view found = {record, NULL};

    for (const struct dump *dump = record->dumps; dump < record->dumps + record->dump_count; dump++)
        if (is_in_focus((struct view){record, dump}, focus) &&
            (!found.dump || gravity(found.dump) == 0 || gravity(dump) > gravity(found.dump)))
            found.dump = dump;
    return found;
}

void verdict_trim(struct record *record, const void *focus)
{
    const struct dump *needed = main_view(record, focus).dump;

    for (size_t i = 0; i < record->dump_count; i++)
        if (&record->dumps[i] != needed)
            dump_drop_details(&record->dumps[i]);
}

static bool is_more_principal(struct view view, struct view best)
{
    if (!best.dump || gravity(view.dump) != gravity(best.dump))
        return !best.dump || gravity(view.dump) > gravity(best.dump);
    return gravity(view.dump) ? time_of(view) < time_of(best) : fullness(view) > fullness(best);
}

static int relevance(struct view view, struct view principal)
{
    bool is_same_step = strcmp(view.record->job.step, principal.record->job.step) == 0;
    bool is_close = fabs(time_of(view) - time_of(principal)) <= SAME_STORY_S;

    if (!is_same_step && !is_close)
        return 0;
    return 1 + is_same_step + 2 * is_close + 2 * (view.dump->trigger == TRIGGER_PEER) +
           4 * trigger_is_failure(view.dump->trigger);
}

static uint64_t node_key(struct view view)
{
    return hash_text(0, view.record->job.node);
}

/* Under mpirun the first node's ranks are in the batch step, and the rest in a step of their own.
 * A step that ran on the principal node too is another story. */
static bool is_another_story(const struct verdict *verdict, struct view view)
{
    const struct job *principal = &verdict->principal.record->job;

    if (strcmp(view.record->job.step, principal->step) == 0 ||
        !trigger_is_failure(view.dump->trigger))
        return false;
    for (const struct record *record = verdict->records;
         record < verdict->records + verdict->record_count; record++)
        if (strcmp(record->job.node, principal->node) == 0 &&
            strcmp(record->job.step, view.record->job.step) == 0)
            return true;
    return false;
}

static void choose_nodes(struct verdict *verdict, const struct focus *focus)
{
    struct map known = {0};

    map_intern(&known, node_key(verdict->principal), 0);
    *ARRAY_PUSH(verdict->nodes, verdict->node_count) = verdict->principal;
    for (size_t i = 0; i < verdict->record_count; i++) {
        struct view view = main_view(&verdict->records[i], focus);

        if (!view.dump || relevance(view, verdict->principal) == 0 ||
            is_another_story(verdict, view))
            continue;
        size_t index = map_intern(&known, node_key(view), verdict->node_count);
        if (index == verdict->node_count)
            *ARRAY_PUSH(verdict->nodes, verdict->node_count) = view;
        else if (index > 0 && relevance(view, verdict->principal) >
                                  relevance(verdict->nodes[index], verdict->principal))
            verdict->nodes[index] = view;
    }
    map_clear(&known);
    for (size_t i = 0; i < verdict->node_count; i++) {
        verdict->failed_node_count += trigger_is_failure(verdict->nodes[i].dump->trigger);
        verdict->peak = max(verdict->peak, verdict->nodes[i].dump->peak);
    }
}

static void add_victims_of(struct verdict *verdict, struct view view)
{
    for (size_t i = 0; i < view.dump->process_count; i++)
        if (process_is_victim(&view.dump->processes[i]))
            *ARRAY_PUSH(verdict->victims, verdict->victim_count) =
                (struct process_ref){view, &view.dump->processes[i]};
}

static bool is_of_step(const struct record *record, const struct focus *focus)
{
    return !focus->step || strcmp(record->job.step, focus->step) == 0;
}

static void list_victims(struct verdict *verdict, const struct focus *focus)
{
    add_victims_of(verdict, verdict->principal);
    for (const struct record *record = verdict->records;
         record < verdict->records + verdict->record_count; record++) {
        for (size_t i = 0; is_of_step(record, focus) && i < record->dump_count; i++) {
            struct view view = {record, &record->dumps[i]};

            if (view.dump != verdict->principal.dump && is_in_focus(view, focus))
                add_victims_of(verdict, view);
        }
    }
}

static void apply(struct verdict *verdict, rule_fn *const *rules)
{
    for (; *rules; rules++) {
        struct cause cause = {0};

        if (!(*rules)(verdict, &cause))
            continue;
        printable_clean(cause.text);
        printable_clean(cause.advice);
        *ARRAY_PUSH(verdict->causes, verdict->cause_count) = cause;
    }
}

static int by_weight(const void *a, const void *b)
{
    double first = ((const struct cause *)a)->weight;
    double second = ((const struct cause *)b)->weight;

    return (first < second) - (first > second);
}

static void find_causes(struct verdict *verdict)
{
    static rule_fn *const of_refusals[] = {rule_bad_size,       rule_map_count,
                                           rule_address_space,  rule_locked_memory,
                                           rule_stack_overflow, NULL};
    static rule_fn *const of_the_node[] = {rule_numa_bound, rule_node_short, NULL};
    static rule_fn *const of_growth[] = {rule_growth, NULL};
    static rule_fn *const of_a_full_limit[] = {rule_growth,        rule_spike,
                                               rule_imbalance,     rule_replicated,
                                               rule_too_small,     rule_shared_memory,
                                               rule_fork_copy,     rule_retention,
                                               rule_thread_stacks, rule_dirty_cache,
                                               rule_huge_pages,    rule_runtime_heap,
                                               rule_unexplained,   NULL};
    const struct dump *dump = verdict->principal.dump;

    if (dump->trigger == TRIGGER_OOM_KILL && !dump->hit_limit)
        apply(verdict, of_the_node);
    else if (!trigger_is_kill(dump->trigger))
        apply(verdict, of_refusals);
    bool is_settled = verdict->cause_count > 0 && verdict->causes[0].weight >= DECISIVE;
    if (!is_settled && trigger_is_kill(dump->trigger))
        apply(verdict, of_a_full_limit);
    else if (is_settled && strcmp(verdict->causes[0].kind, "address-space") == 0)
        apply(verdict, of_growth);

    ARRAY_SORT(verdict->causes, verdict->cause_count, by_weight);
    for (size_t i = verdict->cause_count; i-- > 0;)
        if (verdict->causes[i].site)
            verdict->causes[i].site->precedence = i;
    merge_order_sites(verdict);
    if (verdict->cause_count > 0) {
        text_copy(verdict->advice, sizeof verdict->advice, verdict->causes[0].advice);
        text_copy(verdict->request, sizeof verdict->request, verdict->causes[0].request);
    }
}

static enum measure measure_for(const struct dump *dump)
{
    if (dump->trigger == TRIGGER_EXIT || dump->trigger == TRIGGER_PROFILE)
        return dump->trigger == TRIGGER_EXIT ? BY_PEAK : BY_REQUESTED_PEAK;
    return dump->trigger == TRIGGER_ALLOCATION_FAILURE || dump->trigger == TRIGGER_REQ ||
                   dump->trigger == TRIGGER_VIRT
               ? BY_REQUESTED
               : BY_RESIDENT;
}

struct verdict *verdict_create(const struct record *records, size_t count,
                               const struct focus *focus)
{
    struct view principal = {0};

    for (size_t i = 0; i < count; i++) {
        struct view view = main_view(&records[i], focus);

        if (view.dump && is_of_step(&records[i], focus) && is_more_principal(view, principal))
            principal = view;
    }
    if (!principal.dump)
        return NULL;

    struct verdict *verdict = memory_zeroed(1, sizeof *verdict);
    verdict->focus = *focus;
    verdict->records = records;
    verdict->record_count = count;
    verdict->principal = principal;
    verdict->has_failed = trigger_is_failure(principal.dump->trigger);
    verdict->measure = measure_for(principal.dump);
    verdict->full_s = trend_time_full(principal.dump);
    if (verdict->has_failed)
        verdict->burst = trend_find_burst(principal.dump, verdict->full_s);
    choose_nodes(verdict, focus);
    list_victims(verdict, focus);
    if (verdict->measure != BY_REQUESTED_PEAK)
        account_for_limit(verdict);
    merge_sites(verdict);
    merge_ranks(verdict);
    /* One rank's sites do not explain what all ranks did together. */
    if (verdict->has_failed && !focus->has_rank)
        find_causes(verdict);
    else if (principal.dump->trigger == TRIGGER_EXIT)
        advise_healthy_job(verdict);
    notes_add_all(verdict);
    return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
    if (!verdict)
        return;
    for (size_t i = 0; i < verdict->site_count; i++) {
        call_path_clear(&verdict->sites[i]->path);
        free(verdict->sites[i]->holdings);
        free(verdict->sites[i]);
    }
    for (size_t i = 0; i < verdict->note_count; i++)
        free(verdict->notes[i]);
    free(verdict->notes);
    free(verdict->sites);
    free(verdict->causes);
    free(verdict->victims);
    free(verdict->ranks.by_size);
    free(verdict->nodes);
    free(verdict);
}

const char *verdict_outcome(const struct verdict *verdict)
{
    uint32_t trigger = verdict->principal.dump->trigger;

    if (verdict->has_failed || trigger == TRIGGER_PEER)
        return trigger_names[trigger];
    return verdict->lacks_files ? "incomplete" : "ok";
}

struct phrase process_phrase(const struct process *process)
{
    struct phrase phrase = {""};
    char command[256];

    text_copy(command, sizeof command, process->command[0] ? process->command : "?");
    printable_clean(command);
    /* A long path would crowd out the name that tells most. */
    size_t program = strcspn(command, " ");
    char *name =
        printable_length(command) > LONGEST_COMMAND ? memrchr(command, '/', program) : NULL;
    name = name ? name + 1 : command;
    printable_shorten(name, LONGEST_COMMAND);
    if (process->rank >= 0)
        text_format(phrase.text, sizeof phrase.text, "rank %d, ", (int)process->rank);
    text_append(phrase.text, sizeof phrase.text, "pid %d, %s", (int)process->pid, name);
    return phrase;
}
