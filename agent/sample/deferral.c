#include "agent/sample/deferral.h"

#include <string.h>

#include "agent/os/code.h"
#include "agent/process/commands.h"
#include "agent/process/guard.h"
#include "agent/sample/blocks.h"
#include "agent/sample/brief_runs.h"
#include "agent/sample/deferred.h"
#include "agent/sample/filter.h"
#include "agent/sample/sampler.h"
#include "agent/sample/seats.h"
#include "lib/base/number.h"

/* More samples than this are a hot loop, which is cheaper with a ledger. */
enum { MOST_SAMPLES = 2048 };

enum { DEFERRAL_BYTES = 256 << 10, MOST_FREED_BYTES = 32 << 10, MOST_THINNING = 16 };

static bool job_has_room(void)
{
    char path[SPOOL_PATH_SIZE + sizeof "/" SPOOL_HALF_FULL];
    struct stat status;

    stpcpy(stpcpy(path, image.spool), "/" SPOOL_HALF_FULL);
    return kernel_stat(path, &status) < 0;
}

static void take_seat_if_brief(int fd)
{
    if (brief_runs_are_usual() && job_has_room())
        seats_take(fd);
}

static SLOW_PATH bool open_if_brief(void)
{
    commands_open(take_seat_if_brief);
    if (!agent.seat)
        return false;
    filter_reset();
    __atomic_store_n(&agent.deferral, region_map(DEFERRAL_BYTES, -1, 0), __ATOMIC_RELEASE);
    return agent.deferral;
}

static void drop(struct deferred *sample)
{
    char *end = (char *)deferred_at(agent.deferral->used);
    const char *next = (char *)sample + sample->size;

    agent.deferral->used -= sample->size;
    memmove(sample, next, (size_t)(end - next));
}

static bool may_be_thinned(const struct deferred *sample)
{
    uint32_t peak = agent.deferral->peak_turn;

    return sample->freed_turn && (sample->born_turn > peak || sample->freed_turn < peak);
}

/* Keeps one freed sample in 2^thinning, by chance, which then counts that many times. Those that
 * made the peak all stay. Returns the room that the others take. */
static uint32_t thin_freed(void)
{
    uint32_t thinning = agent.deferral->thinning;
    uint32_t room = 0;

    for (uint32_t offset = 0; offset < agent.deferral->used;) {
        struct deferred *sample = deferred_at(offset);

        if (may_be_thinned(sample)) {
            if (sampler_random() % (1U << (thinning - sample->block.thinning)) != 0) {
                drop(sample);
                continue;
            }
            sample->block.thinning = thinning;
            room += sample->size;
        }
        offset += sample->size;
    }
    return room;
}

static bool is_live_on_heap(const struct deferred *sample)
{
    return sample->kind == LEDGER_HEAP && !sample->freed_turn;
}

/* Returns the block, or one of size 0. */
static struct ledger_block release(uintptr_t address, enum ledger_call call, uintptr_t caller)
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
        return (struct ledger_block){0};

    struct ledger_block block = found->block;
    filter_set_byte(address, bits_left);
    deferral->live_bytes -= ledger_block_weight(&block);
    found->freed_turn = deferral->turn;
    found->freed_us = agent_age_us();
    found->freeing_call = call;
    /* By the time of the replay, another library may lie at that address. */
    found->freed_by = code_may_be_unloaded(&caller, 1) ? 0 : caller;
    while (thin_freed() > MOST_FREED_BYTES && deferral->thinning < MOST_THINNING)
        deferral->thinning++;
    return block;
}

void deferral_release(const struct event *event)
{
    release(event->old_address, event->call, event->caller.pc);
    seats_hold(agent.deferral->live_bytes);
}

/* A script's frames are not on the stack. And where small calls can fail, the process has no memory
 * to spare for copies. */
static bool may_defer(size_t size)
{
    return agent.phase == AGENT_NO_LEDGER && image.settings.deferrable_bytes &&
           !image.runtime_code[0] && !agent.checks_results &&
           size < CERTAIN_INTERVALS * image.settings.interval;
}

/* Returns the size of the stack's copy, or 0 if there is no room for the sample. */
static size_t make_room(const struct event *event)
{
    if (!may_defer(event->size))
        return 0;

    uint64_t most_bytes =
        (agent.deferral ? agent.deferral->live_bytes : 0) + event->size + agent.interval + 1;
    size_t size =
        brief_runs_include(agent_age_us(), most_bytes) ? walk_copy_size(&event->caller) : 0;

    if (size == 0 || !(agent.deferral || open_if_brief()))
        return 0;
    size_t end = sizeof(struct deferral) + agent.deferral->used + sizeof(struct deferred) + size;
    return agent.deferral->turn < MOST_SAMPLES && end <= DEFERRAL_BYTES && seats_hold(most_bytes)
               ? size
               : 0;
}

static void add(const struct event *event, enum ledger_stack_kind kind, size_t copy_size,
                struct ledger_block resized_from)
{
    struct deferral *deferral = agent.deferral;
    struct deferred *sample = deferred_at(deferral->used);

    *sample = (struct deferred){record_new_block(event, kind, agent_age_us()),
                                resized_from,
                                kind,
                                event->call,
                                .born_turn = ++deferral->turn,
                                .size = (uint32_t)(sizeof *sample + copy_size)};
    if (sample->block.probability <= 0)
        return;
    walk_make_copy(&event->caller, &sample->stack, copy_size);
    deferral->used += sample->size;
    deferral->live_bytes += ledger_block_weight(&sample->block);
    if (deferral->live_bytes > deferral->peak_bytes) {
        deferral->peak_bytes = deferral->live_bytes;
        deferral->peak_turn = deferral->turn;
    }
    if (kind == LEDGER_HEAP)
        filter_mark(event->address);
}

bool deferral_take_allocation(const struct event *event)
{
    size_t copy_size = event->sampled ? make_room(event) : 0;
    struct ledger_block old = {0};

    if (!agent.deferral || (event->sampled && copy_size == 0))
        return false;
    if (event->old_block == DEFERRED_BLOCK)
        old = release(event->old_address, event->call, event->caller.pc);
    /* The previous block at this address may have been freed by a call that we did not see. */
    if (event->sampled && filter_may_hold((void *)event->address))
        release(event->address, CALL_FREE, 0);
    if (event->sampled)
        add(event, LEDGER_HEAP, copy_size, old);
    seats_hold(agent.deferral->live_bytes);
    return true;
}

bool deferral_take_mapping(const struct event *event)
{
    if (deferral_maps_part_of(event->address, event->size))
        return false;
    if (!event->sampled)
        return agent.deferral;

    size_t copy_size = make_room(event);
    if (copy_size > 0)
        add(event, LEDGER_MAPPING, copy_size, (struct ledger_block){0});
    return copy_size > 0;
}

bool deferral_maps_part_of(uintptr_t start, size_t size)
{
    if (!agent.deferral)
        return false;
    EACH_DEFERRED (sample) {
        const struct ledger_block *block = &sample->block;

        if (sample->kind == LEDGER_MAPPING && block->address < start + size &&
            start < block->address + block->size)
            return true;
    }
    return false;
}

void deferral_close(void)
{
    struct deferral *deferral = agent.deferral;

    if (deferral) {
        deferred_replay();
        __atomic_store_n(&agent.deferral, NULL, __ATOMIC_RELEASE);
        region_unmap(deferral, DEFERRAL_BYTES);
    }
    /* The watcher takes a process that has the file and no ledger for one that defers. */
    if (!agent.header) {
        commands_close();
    } else if (agent.seat) {
        seats_hold(0);
        commands_reopen();
    }
}

static void note_exit(void *unused)
{
    (void)unused;
    if (agent.seat)
        seats_hold(0);
    else if (agent.commands && agent.header &&
             brief_runs_include(agent_age_us(), agent.header->status.peak_bytes))
        brief_runs_add();
}

void deferral_note_exit(void)
{
    /* A child of vfork sees its parent's state. */
    if (agent.commands && image.settings.deferrable_bytes && agent.pid == kernel_pid())
        guard_call(note_exit, NULL);
}
