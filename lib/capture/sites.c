#include "lib/capture/sites.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/capture/reconcile.h"

/* A site is listed if it has this share of the process, or is among the first few. */
enum { SMALLEST_SHARE = 1000, ALWAYS_LISTED = 4 };

struct tally {
    const struct ledger *ledger;
    struct claim *claims;
};

/* Stacks that agree in their innermost frames. */
struct group {
    const struct ledger_stack *first;
    struct site site;
    double variance;
    uint32_t history_kib[HISTORY_LENGTH];
};

struct grouping {
    struct group *groups;
    size_t count, depth;
};

static void add_block(const struct ledger_block *block, void *argument)
{
    const struct tally *tally = argument;
    struct claim *claim = &tally->claims[block->stack];

    if (block->size < LARGE_BLOCK) {
        claim->small += look_small_block_bytes(tally->ledger, block);
    } else {
        claim->large += ledger_block_weight(block);
        claim->large_blocks++;
    }
}

static struct claim *gather_claims(int fd, const struct ledger *ledger)
{
    const struct ledger_status *status = &ledger->header.status;
    size_t count = ledger->header.counts[LEDGER_STACKS];
    struct claim *claims = memory_zeroed(count, sizeof *claims);

    ledger_each_block(fd, ledger, add_block, &(struct tally){ledger, claims});
    if (status->pending_stack < count)
        claims[status->pending_stack].large += status->pending_bytes;
    for (size_t id = 0; id < count; id++) {
        /* The blocks were read a moment after the stacks. */
        claims[id].large = min(claims[id].large, ledger->stacks[id].live_bytes);
        claims[id].small = ledger->stacks[id].live_bytes ? claims[id].small : 0;
        claims[id].stack_hash = ledger->stacks[id].hash;
        claims[id].is_mapping = ledger->stacks[id].kind == LEDGER_MAPPING;
    }
    return claims;
}

/* The blocks of that time are gone, but their mean size is known. */
static struct claim *gather_past_claims(const struct ledger *ledger, bool at_peak)
{
    struct claim *claims = memory_zeroed(ledger->header.counts[LEDGER_STACKS], sizeof *claims);

    for (size_t id = 0; id < ledger->header.counts[LEDGER_STACKS]; id++) {
        const struct ledger_stack *stack = &ledger->stacks[id];
        uint64_t bytes = at_peak ? ledger_bytes_at_peak(ledger, stack) : stack->live_bytes;
        uint64_t mean =
            (uint64_t)fmin((double)stack->sizes.sum / fmax(stack->sizes.count, 1), 0x1p62);

        claims[id] =
            (struct claim){.stack_hash = stack->hash, .is_mapping = stack->kind == LEDGER_MAPPING};
        *(mean < LARGE_BLOCK ? &claims[id].small : &claims[id].large) = bytes;
        claims[id].large_blocks = claims[id].large / max(mean, 1);
    }
    return claims;
}

static uint64_t weight_of(const struct site *site)
{
    return max(site->resident, max(site->live, site->at_peak));
}

static int by_weight(const void *a, const void *b)
{
    return descending(weight_of(&((const struct group *)a)->site),
                      weight_of(&((const struct group *)b)->site));
}

static void add_to_group(struct group *group, const struct ledger *ledger,
                         const struct ledger_stack *stack, const struct claim *claim,
                         uint64_t age_us)
{
    struct history history = stack->history;
    struct site *site = &group->site;

    site->is_mapping = claim->is_mapping;
    site->live += stack->live_bytes;
    site->at_peak += ledger_bytes_at_peak(ledger, stack);
    site->blocks += (uint64_t)llround(fmax(stack->live_count, 0));
    site->allocations += (uint64_t)llround(fmax(stack->sizes.count, 0));
    site->resident += claim->resident;
    site->resident_low += claim->low;
    site->resident_high += claim->high;
    group->variance += fmax(stack->live_variance, 0);
    history_record(&history, age_us, stack->live_bytes);
    for (uint32_t i = 0; i <= history.last_slot; i++)
        group->history_kib[i] =
            (uint32_t)min((uint64_t)group->history_kib[i] + history.kib[i], UINT32_MAX);
}

static struct grouping group_stacks(const struct ledger *ledger, const struct claim *claims,
                                    size_t depth, uint64_t age_us)
{
    struct grouping grouping = {.depth = depth};
    struct map known = {0};

    for (uint32_t id = 0; id < ledger->header.counts[LEDGER_STACKS]; id++) {
        const struct ledger_stack *stack = &ledger->stacks[id];

        if (stack->live_bytes == 0 && ledger_bytes_at_peak(ledger, stack) == 0)
            continue;
        uint64_t key = hash_bytes(stack->kind, ledger->frames + stack->first_frame,
                                  min(stack->depth, depth) * sizeof *ledger->frames);
        size_t index = map_intern(&known, key, grouping.count);
        if (index >= grouping.count || !grouping.groups)
            ARRAY_PUSH(grouping.groups, grouping.count)->first = stack;
        add_to_group(&grouping.groups[index], ledger, stack, &claims[id], age_us);
    }
    map_clear(&known);
    ARRAY_SORT(grouping.groups, grouping.count, by_weight);
    return grouping;
}

static size_t count_listed(const struct grouping *grouping, const struct process *process,
                           size_t quota)
{
    size_t count = 0;

    while (count < min(grouping->count, quota) &&
           (count < ALWAYS_LISTED ||
            weight_of(&grouping->groups[count].site) >= process->held / SMALLEST_SHARE))
        count++;
    return count;
}

static bool lists_enough(const struct grouping *grouping, size_t listed)
{
    uint64_t total = 0;
    uint64_t left_out = 0;

    for (size_t i = 0; i < grouping->count; i++) {
        total += grouping->groups[i].site.resident;
        left_out += i < listed ? 0 : grouping->groups[i].site.resident;
    }
    return left_out <= total / 10;
}

static void list_site(struct builder *builder, struct process *process, const struct ledger *ledger,
                      const struct group *group, size_t depth, size_t history_length)
{
    struct site *site = ARRAY_PUSH(process->sites, process->site_count);
    const struct ledger_stack *stack = group->first;

    *site = group->site;
    site->stack = builder_stack(builder, ledger, ledger->frames + stack->first_frame,
                                min(stack->depth, depth), stack->cut || stack->depth > depth);
    site->live_error = (uint64_t)sqrt(group->variance);
    site->history_length = history_length;
    site->history_kib = memory_zeroed(history_length, sizeof *site->history_kib);
    for (size_t i = 0; i < history_length; i++)
        site->history_kib[i] = group->history_kib[i];
}

void sites_capture(struct builder *builder, struct process *process, int ledger_fd,
                   const struct ledger *ledger, const struct page_scan *look, bool is_held_known,
                   size_t quota)
{
    if (!ledger) {
        reconcile(NULL, 0, look, process->held, true, &process->parts);
        return;
    }
    uint64_t age_us =
        max((uint64_t)(process->age_s * (double)SECOND), ledger->header.status.last_us);
    bool at_peak = builder->dump->trigger == TRIGGER_EXIT;
    struct claim *claims = at_peak || ledger->is_rewound ? gather_past_claims(ledger, at_peak)
                                                         : gather_claims(ledger_fd, ledger);
    struct history slots = {0};

    size_t count = ledger->header.counts[LEDGER_STACKS];
    if (!is_held_known)
        process->held = max(process->held,
                            reconcile_guess_held(claims, count, look, builder->dump->limit.bytes));
    reconcile(claims, count, look, process->held, is_held_known, &process->parts);
    history_record(&slots, age_us, 0);
    process->age_s = clock_seconds(age_us);
    process->slot_s = clock_seconds(history_slot_us(&slots));

    /* One line can be reached in thousands of ways, none of which holds much. Outer frames are then
     * given up until the sites that fit explain the memory. */
    struct grouping grouping = group_stacks(ledger, claims, LEDGER_MAX_DEPTH, age_us);
    while (grouping.depth > 1 &&
           !lists_enough(&grouping, count_listed(&grouping, process, quota))) {
        free(grouping.groups);
        grouping = group_stacks(ledger, claims, grouping.depth * 2 / 3, age_us);
    }
    for (size_t i = 0, listed = count_listed(&grouping, process, quota); i < listed; i++)
        list_site(builder, process, ledger, &grouping.groups[i], grouping.depth,
                  slots.last_slot + 1);
    free(grouping.groups);
    free(claims);
}
