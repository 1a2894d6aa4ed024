#include "agent/sample/deferral.h"

#include <string.h>

#include "agent/process/commands.h"
#include "agent/process/guard.h"
#include "agent/sample/activity.h"
#include "agent/sample/blocks.h"
#include "agent/sample/filter.h"
#include "agent/sample/mappings.h"
#include "agent/sample/sampler.h"
#include "agent/sample/stacks.h"
#include "agent/stack/rules.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"

/* A run is brief if it ends this soon, and has never held more than this many intervals. A program
 * defers once the job has seen several such runs of it, so one that was only asked for its version
 * does not. */
enum { BRIEF_US = SECOND, BRIEF_INTERVALS = 64, BRIEF_RUNS = 8, RUNS_MASK = 15 };

/* More samples than this are a hot loop, which is cheaper with a ledger. */
enum { MOST_SAMPLES = 2048 };

enum { DEFERRAL_BYTES = 256 << 10, MOST_FREED_BYTES = 48 << 10, MOST_THINNING = 16 };

struct deferred {
    struct ledger_block block;
    enum ledger_call call, freeing_call;
    uint64_t freed_us;
    uintptr_t freed_by; /* 0 while it is live */
    uint32_t id;        /* in the ledger, during the move */
    uint32_t size;      /* of this, with the stack's words */
    struct stack_copy stack;
};

/* Freed samples count only in the totals of calls. When they take too much room, one in
 * 2^thinning of them is kept, by chance, and counts that many times. */
struct deferral {
    uint64_t live_bytes;
    uint64_t loan; /* our part of the job's deferred_bytes */
    uint32_t used, freed_bytes;
    uint32_t sample_count, thinning;
    _Alignas(struct deferred) char samples[]; /* in the order of their births */
};

static struct deferred *at(uint32_t offset)
{
    return (struct deferred *)(agent.deferral->samples + offset);
}

#define EACH_DEFERRED(sample)                                                  \
    for (struct deferred *sample = at(0); (sample) < at(agent.deferral->used); \
         (sample) = (struct deferred *)((char *)(sample) + (sample)->size))

static uint64_t age_us(void)
{
    return clock_now_us() - agent.started_us;
}

static uint64_t most_live_bytes(void)
{
    return min(BRIEF_INTERVALS * image.settings.interval, image.settings.deferrable_bytes);
}

/* The upper bits say whose count it is. */
static uint32_t *runs_word(void)
{
    return &agent.commands->brief_runs[image.program_hash >> (64 - COMMANDS_PROGRAM_BITS)];
}

static uint32_t runs_word_for(uint32_t runs)
{
    return ((uint32_t)image.program_hash & ~RUNS_MASK) | runs;
}

static uint32_t brief_runs(void)
{
    uint32_t word = __atomic_load_n(runs_word(), __ATOMIC_RELAXED);

    return word == runs_word_for(word & RUNS_MASK) ? word & RUNS_MASK : 0;
}

/* A process that is killed never repays. The job's later commands then defer less. */
static bool borrow_up_to(uint64_t bytes)
{
    uint64_t more = excess(bytes, agent.deferral->loan);

    agent.deferral->loan += more;
    return __atomic_add_fetch(&agent.commands->deferred_bytes, more, __ATOMIC_RELAXED) <=
           image.settings.deferrable_bytes;
}

static void repay_down_to(uint64_t bytes)
{
    uint64_t less = excess(agent.deferral->loan, bytes);

    agent.deferral->loan -= less;
    __atomic_fetch_sub(&agent.commands->deferred_bytes, less, __ATOMIC_RELAXED);
}

static bool job_has_room(void)
{
    char path[SPOOL_PATH_SIZE + sizeof "/" SPOOL_HALF_FULL];
    struct stat status;

    stpcpy(stpcpy(path, image.spool), "/" SPOOL_HALF_FULL);
    return kernel_stat(path, &status) < 0;
}

static SLOW_PATH bool open_if_brief(void)
{
    commands_open();
    if (!agent.commands || brief_runs() < BRIEF_RUNS || !job_has_room())
        return false;
    filter_reset();
    __atomic_store_n(&agent.deferral, region_map(DEFERRAL_BYTES, -1, 0), __ATOMIC_RELEASE);
    return agent.deferral;
}

/* A script's frames are not on the stack. And where small calls can fail, the process has no memory
 * to spare for copies. */
bool deferral_admits(size_t size)
{
    return agent.phase == AGENT_NO_LEDGER && !image.runtime_code[0] && !agent.checks_results &&
           size < min(CERTAIN_INTERVALS * image.settings.interval, most_live_bytes());
}

static void drop(struct deferred *sample)
{
    char *end = (char *)at(agent.deferral->used);
    const char *next = (char *)sample + sample->size;

    agent.deferral->used -= sample->size;
    memmove(sample, next, (size_t)(end - next));
}

static void halve_freed(void)
{
    agent.deferral->thinning++;
    for (uint32_t offset = 0; offset < agent.deferral->used;) {
        struct deferred *sample = at(offset);

        if (sample->freed_by && sampler_random() % 2) {
            agent.deferral->freed_bytes -= sample->size;
            drop(sample);
        } else {
            offset += sample->size;
        }
    }
}

static bool is_live_on_heap(const struct deferred *sample)
{
    return !sample->freed_by && sample->block.state == BLOCK_MOVING;
}

static void release(uintptr_t address, enum ledger_call call, uintptr_t caller)
{
    struct deferral *deferral = agent.deferral;
    struct deferred *found = NULL;
    uint8_t bits_left = 0;

    EACH_DEFERRED (sample) {
        if (is_live_on_heap(sample) && sample->block.address == address)
            found = sample;
        else if (is_live_on_heap(sample))
            bits_left |= filter_bits_beside(sample->block.address, address);
    }
    if (!found)
        return;
    filter_set_byte(address, bits_left);
    deferral->live_bytes -= ledger_block_weight(&found->block);
    repay_down_to(deferral->live_bytes);
    if (sampler_random() % (1U << deferral->thinning) != 0) {
        drop(found);
        return;
    }
    found->freed_us = age_us();
    found->freed_by = caller;
    found->freeing_call = call;
    deferral->freed_bytes += found->size;
    while (deferral->freed_bytes > MOST_FREED_BYTES && deferral->thinning < MOST_THINNING)
        halve_freed();
}

void deferral_release(const struct event *event)
{
    release(event->old_address, event->call, event->caller.pc);
}

bool deferral_take(const struct event *event, enum ledger_stack_kind kind)
{
    if (!deferral_admits(event->size) || age_us() > BRIEF_US)
        return false;
    size_t copy_size = walk_copy_size(&event->caller);
    if (copy_size == 0 || !(agent.deferral || open_if_brief()))
        return false;

    /* The previous block at this address may have been freed by a call that we did not see. */
    if (kind == LEDGER_HEAP && filter_may_hold((void *)event->address))
        release(event->address, CALL_FREE, event->caller.pc);

    struct deferral *deferral = agent.deferral;
    uint32_t size = (uint32_t)(sizeof(struct deferred) + copy_size);
    uint64_t most_weight = event->size + agent.interval + 1;
    if (++deferral->sample_count > MOST_SAMPLES ||
        sizeof *deferral + deferral->used + size > DEFERRAL_BYTES ||
        deferral->live_bytes + most_weight > most_live_bytes() ||
        !borrow_up_to(deferral->live_bytes + most_weight))
        return false;

    struct deferred *sample = at(deferral->used);
    *sample = (struct deferred){record_new_block(event, kind, age_us()), event->call, .size = size};
    if (sample->block.probability <= 0)
        return true;
    walk_make_copy(&event->caller, &sample->stack, copy_size);
    deferral->used += size;
    deferral->live_bytes += ledger_block_weight(&sample->block);
    if (kind == LEDGER_HEAP)
        filter_mark(event->address);
    return true;
}

bool deferral_maps_part_of(uintptr_t start, size_t size)
{
    if (!agent.deferral)
        return false;
    EACH_DEFERRED (sample) {
        const struct ledger_block *block = &sample->block;

        if (block->state == BLOCK_MAPPING && block->address < start + size &&
            start < block->address + block->size)
            return true;
    }
    return false;
}

static void write_birth(struct deferred *sample)
{
    struct ledger_block *block = &sample->block;
    bool is_mapping = block->state == BLOCK_MAPPING;

    agent.now_us = block->born_us;
    block->thinning = sample->freed_by ? agent.deferral->thinning : 0;
    block->stack = stacks_intern_copy(&sample->stack, is_mapping ? LEDGER_MAPPING : LEDGER_HEAP);
    sample->id = blocks_add(block);
    if (sample->id == NO_BLOCK)
        return;
    activity_allocated(block, sample->call);
    if (is_mapping)
        mappings_add(sample->id);
    else if (!sample->freed_by)
        blocks_attach(sample->id);
}

static void write_release(struct deferred *sample)
{
    struct stack_copy caller = {{.pc = sample->freed_by}, sample->stack.unloads};

    agent.now_us = sample->freed_us;
    blocks_remove(sample->id);
    sample->id = NO_BLOCK;
    activity_released(&sample->block, stacks_intern_copy(&caller, LEDGER_HEAP_RELEASE),
                      sample->freeing_call);
}

/* Of the samples before `end`, in the order in which they were freed. */
static void write_releases(const struct deferred *end, uint64_t until_us)
{
    while (agent.phase == AGENT_RECORDING) {
        struct deferred *first = NULL;

        EACH_DEFERRED (sample) {
            if (sample < end && sample->freed_by && sample->id != NO_BLOCK &&
                sample->freed_us <= until_us && (!first || sample->freed_us < first->freed_us))
                first = sample;
        }
        if (!first)
            return;
        write_release(first);
    }
}

void deferral_close(void)
{
    struct deferral *deferral = agent.deferral;

    if (!deferral)
        return;
    EACH_DEFERRED (sample) {
        write_releases(sample, sample->block.born_us);
        if (agent.phase == AGENT_RECORDING)
            write_birth(sample);
    }
    write_releases(at(deferral->used), UINT64_MAX);
    rules_end_walk();
    repay_down_to(0);
    __atomic_store_n(&agent.deferral, NULL, __ATOMIC_RELEASE);
    region_unmap(deferral, DEFERRAL_BYTES);
}

static void note_end(void *unused)
{
    (void)unused;
    if (agent.deferral)
        repay_down_to(0);
    if (agent.commands && agent.header && agent.header->status.peak_bytes <= most_live_bytes() &&
        age_us() <= BRIEF_US && brief_runs() < BRIEF_RUNS)
        __atomic_store_n(runs_word(), runs_word_for(brief_runs() + 1), __ATOMIC_RELAXED);
}

void deferral_note_end(void)
{
    /* A child of vfork sees its parent's state. */
    if (agent.commands && image.settings.deferrable_bytes && agent.pid == kernel_pid())
        guard_call(note_end, NULL);
}
