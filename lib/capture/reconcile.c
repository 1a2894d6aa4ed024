#include "lib/capture/reconcile.h"

#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/number.h"

enum { MANY_BLOCKS = 8 };

/* Where memory that became resident since the look most likely went, first to last. */
enum likelihood { FILLED_AS_ALLOCATED, BEING_FILLED };

struct opening {
    struct claim *claim;
    enum likelihood likelihood;
    uint64_t room;
};

static uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return (uint64_t)((double)value * (double)numerator / (double)max(denominator, 1));
}

static const struct scanned_site *seen_in(const struct page_scan *look, const struct claim *claim)
{
    for (uint32_t i = 0; i < look->site_count; i++)
        if (look->sites[i].stack_hash == claim->stack_hash)
            return &look->sites[i];
    return NULL;
}

/* The allocator touches a block's first page, which may be a huge one. */
static bool was_untouched(const struct scanned_site *seen, uint64_t blocks)
{
    return seen->resident <= min(seen->live / 8, max(blocks, 1) * (2 * MIB + 16 * KIB));
}

static struct opening start_claim(struct claim *claim, const struct page_scan *look)
{
    const struct scanned_site *seen = seen_in(look, claim);
    uint64_t kept = seen ? scaled(seen->resident, min(claim->large, seen->live), seen->live) : 0;
    struct opening opening = {claim, BEING_FILLED, excess(claim->large, kept)};

    claim->resident = claim->small + kept;
    claim->low =
        claim->small + (seen ? excess(seen->resident, excess(seen->live, claim->large)) : 0);
    claim->high = claim->small + claim->large;
    if (seen && was_untouched(seen, claim->large_blocks))
        opening.room = excess(claim->large, seen->live); /* only its new blocks can be blamed */
    else if (claim->large_blocks >= MANY_BLOCKS && (!seen || seen->resident > seen->live / 2))
        opening.likelihood = FILLED_AS_ALLOCATED;
    return opening;
}

/* Small ones first: a request that is far beyond what there is to explain was hardly touched. */
static int by_likelihood(const void *a, const void *b)
{
    const struct opening *first = a;
    const struct opening *second = b;

    if (first->likelihood != second->likelihood)
        return (int)first->likelihood - (int)second->likelihood;
    return descending(second->room, first->room);
}

/* A part that was most of the process at the look has most likely gone on growing. */
static void extend_dominant_part(struct parts *parts, const struct page_scan *look, uint64_t rest)
{
    uint64_t *others[] = {&parts->retained, &parts->stacks, &parts->statics, &parts->copied};

    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (*others[i] > look->own / 2)
            *others[i] += min(rest, *others[i]);
}

static void fill_parts(const struct claim *claims, size_t count, const struct page_scan *look,
                       uint64_t held, struct parts *parts)
{
    uint64_t *all[] = {&parts->heap,    &parts->mappings, &parts->stacks,
                       &parts->statics, &parts->copied,   &parts->retained};

    *parts = (struct parts){.retained = look->retained,
                            .stacks = look->stacks,
                            .statics = look->statics,
                            .copied = look->copied};
    for (size_t i = 0; i < count; i++)
        *(claims[i].is_mapping ? &parts->mappings : &parts->heap) += claims[i].resident;
    parts->mappings =
        excess(parts->mappings, look->in_shared_sites); /* those count as shared memory */
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++) {
        *all[i] = min(*all[i], held);
        held -= *all[i];
    }
    extend_dominant_part(parts, look, held);
}

static uint64_t outside_sites(const struct page_scan *look)
{
    return excess(look->own + look->in_shared_sites, look->in_sites);
}

uint64_t reconcile_guess_held(struct claim *claims, size_t count, const struct page_scan *look,
                              uint64_t limit)
{
    uint64_t held = outside_sites(look);

    for (size_t i = 0; i < count; i++) {
        uint64_t room = start_claim(&claims[i], look).room;

        held += claims[i].resident + (room <= limit ? room : 0);
    }
    return excess(held, look->in_shared_sites);
}

void reconcile(struct claim *claims, size_t count, const struct page_scan *look, uint64_t held,
               bool is_held_known, struct parts *parts)
{
    struct opening *openings = memory_zeroed(count, sizeof *openings);
    uint64_t pool = held + look->in_shared_sites;
    uint64_t elsewhere = outside_sites(look);
    uint64_t known = 0;
    uint64_t all_room = 0;

    for (size_t i = 0; i < count; i++) {
        openings[i] = start_claim(&claims[i], look);
        all_room += openings[i].room;
        known += claims[i].resident;
    }
    /* Memory that the allocator kept is the first that it hands out again. */
    uint64_t doubtful = excess(pool + look->retained, known + elsewhere);
    uint64_t unplaced = excess(pool, known + elsewhere);
    /* Where the requests can account for all that is new, each has what the others cannot take. */
    uint64_t to_place = is_held_known && unplaced <= all_room + all_room / 8 + pool / 32
                            ? min(unplaced, all_room)
                            : 0;
    ARRAY_SORT(openings, count, by_likelihood);
    for (const struct opening *opening = openings; opening < openings + count; opening++) {
        struct claim *claim = opening->claim;
        uint64_t share = min(unplaced, opening->room);

        claim->high = min(min(claim->high, claim->resident + doubtful), pool);
        claim->low += excess(to_place, all_room - opening->room);
        claim->resident += share;
        unplaced -= share;
        if (known > pool) /* by sampling error, or because some is swapped out */
            claim->resident = scaled(claim->resident, pool, known);
        claim->low = min(claim->low, claim->resident);
        claim->high = max(claim->high, claim->resident);
    }
    free(openings);
    fill_parts(claims, count, look, held, parts);
}
