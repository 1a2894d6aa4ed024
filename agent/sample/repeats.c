#include "agent/sample/repeats.h"

#include <sys/mman.h>

#include "agent/sample/sampler.h"
#include "agent/sample/slots.h"
#include "agent/sample/stacks.h"
#include "agent/stack/walk.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"

enum { SLOTS = LEDGER_SLOTS_PER_THREAD, SITES = 24, WORDS = 1920, LONGEST_TRAIL = 640 };

/* A site's calls are thinned only so far that this many were recorded in full. Its counts are then
 * good to about a tenth. */
enum { FULL_SAMPLES = 64, MAX_THINNING = 10 };

/* Rarer samples cost less than 0.3% of the time as they are. Less likely ones cost a loop less than
 * looking at the slots in each free would. */
enum { LONGEST_PAUSE_US = MILLISECOND };
#define LEAST_PROBABILITY (1.0F / 256)

/* Learning a stack or an address uses a credit, and a repeat earns one on average. A thread that
 * runs out is not repeating itself, and stops trying for some samples. */
enum { MAX_CREDIT = 256, RESTING_SAMPLES = 32 * MAX_CREDIT };

struct site {
    struct trail trail;
    uint32_t stack, thinning;
    uint64_t size, interval; /* of the latest block, which had this probability */
    float probability;
};

/* A forked child inherits it, and the slots: a signal handler may fork while they are in use. */
struct repeater {
    pid_t pid;
    const struct agent_thread *owner;
    struct repeater *next;
    struct ledger_slot *slots;
    uint32_t slot_count, site_count, word_count, evictions;
    uint32_t credit, resting;
    struct site sites[SITES];
    struct trail_word words[WORDS];
};

static inline struct repeater *own_repeater(void)
{
    struct repeater *own = thread.repeater;

    return own && own->pid == agent.pid && !thread.is_repeating ? own : NULL;
}

/* Keeps a signal handler's calls away from the thread's slots and sites. */
static inline void set_repeating(bool is_repeating)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread.is_repeating = is_repeating;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline struct ledger_slot *find_slot(const struct repeater *own, uintptr_t address)
{
    struct ledger_slot *slot = own->slots;

    for (uint32_t left = own->slot_count; left > 0; left--, slot++)
        if (slot->address == address)
            return slot;
    return NULL;
}

static inline struct site *find_site(struct repeater *own, const struct registers *caller)
{
    struct site *site = own->sites;

    for (uint32_t left = own->site_count; left > 0; left--, site++)
        if (walk_would_repeat(&site->trail, caller))
            return site;
    return NULL;
}

static inline void fill(struct ledger_slot *slot, struct site *site, size_t size)
{
    if (site->size != size || site->interval != thread.interval) {
        site->probability = sampler_probability(size);
        site->size = size;
        site->interval = thread.interval;
    }
    slot->size = size;
    slot->born_us = __atomic_load_n(&agent.now_us, __ATOMIC_RELAXED);
    slot->stack = site->stack;
    slot->probability = site->probability;
    __atomic_store_n(&slot->state, SLOT_LIVE, __ATOMIC_RELEASE);
}

static inline int take(struct repeater *own, uintptr_t address, size_t size,
                       const struct registers *caller)
{
    struct ledger_slot *slot = find_slot(own, address);

    if (!slot || __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE) != SLOT_IDLE)
        return 0;

    struct site *site = find_site(own, caller);
    if (!site || !slots_are_current())
        return 0;

    /* The low bits decide this, and the high ones the countdown. */
    uint64_t random = sampler_random();
    if (random << (64 - site->thinning) == 0) {
        own->credit = (uint32_t)min(own->credit + (1U << site->thinning), MAX_CREDIT);
        return (int)site->thinning;
    }
    fill(slot, site, size);
    if (site->probability < 1 || !sampler_rewind(size))
        sampler_draw(random);
    return REPEAT_IS_TAKEN;
}

int repeats_take(const void *block, size_t size, const struct registers *caller)
{
    struct repeater *own = own_repeater();

    if (!own || agent.phase != AGENT_RECORDING || size == 0)
        return 0;
    set_repeating(true);
    int result = take(own, (uintptr_t)block, size, caller);
    set_repeating(false);
    return result;
}

/* Returns whether the address is known to be no sample, or has just ceased to be a live one. */
static inline bool leave_live(uintptr_t address, uint8_t state, struct ledger_slot **left)
{
    struct repeater *own = own_repeater();

    if (!own)
        return false;
    set_repeating(true);
    struct ledger_slot *slot = find_slot(own, address);
    bool is_done = slot && __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE) == SLOT_IDLE;

    if (slot && !is_done && slots_are_current() && slots_change(slot, SLOT_LIVE, state)) {
        is_done = true;
        *left = slot;
    }
    set_repeating(false);
    return is_done;
}

bool repeats_release(uintptr_t address)
{
    struct ledger_slot *unused;

    return leave_live(address, SLOT_IDLE, &unused);
}

bool repeats_resize_begin(struct event *event)
{
    bool is_done = leave_live(event->old_address, SLOT_MOVING, &event->old_slot);

    if (event->old_slot)
        event->old_sample = ledger_slot_block(event->old_slot);
    return is_done;
}

void repeats_resize_end(struct event *event, bool is_kept)
{
    if (own_repeater())
        slots_change(event->old_slot, SLOT_MOVING, is_kept ? SLOT_LIVE : SLOT_IDLE);
}

static void forget_sites(struct repeater *own)
{
    own->site_count = own->word_count = 0;
}

static void forget_all(struct repeater *own)
{
    forget_sites(own);
    while (own->slot_count > 0)
        slots_unbind(&own->slots[--own->slot_count]);
    own->credit = MAX_CREDIT;
}

/* A thread whose local storage is where another's was has outlived it, and takes over its slots. */
static struct repeater *adopt(void)
{
    struct repeater *own = agent.repeaters;

    while (own && own->owner != &thread)
        own = own->next;
    if (!own && table_has_room(&agent.sections[LEDGER_SLOTS], SLOTS)) {
        struct ledger_slot *slots = slots_add(SLOTS);

        own = slots ? region_map_inherited(sizeof *own) : NULL;
        if (!own)
            return NULL;
        own->pid = agent.pid;
        own->owner = &thread;
        own->next = agent.repeaters;
        own->slots = slots;
        agent.repeaters = own;
        slots_list_if_due();
        agent.private_bytes += kernel_page_size;
    }
    if (own)
        forget_all(own);
    return thread.repeater = own;
}

static struct site *learn_site(struct repeater *own, const struct registers *caller)
{
    if (own->site_count == SITES || WORDS - own->word_count < LONGEST_TRAIL)
        forget_sites(own);

    struct site *site = &own->sites[own->site_count];
    *site = (struct site){{.words = own->words + own->word_count, .capacity = LONGEST_TRAIL}};
    walk_trail(caller, &site->trail, &(bool){false});
    if (site->trail.is_broken)
        return NULL;
    own->word_count += site->trail.count;
    own->site_count++;
    return site;
}

static void learn_address(struct repeater *own, uintptr_t address)
{
    struct ledger_slot *slot = find_slot(own, 0);

    if (!slot)
        slot = &own->slots[own->slot_count < SLOTS ? own->slot_count++ : own->evictions++ % SLOTS];
    slots_bind(slot, address);
}

/* How many samples the stack has had, if most of its blocks have been freed. Otherwise 0. */
static double count_freed_samples(const struct ledger_stack *stack, float probability)
{
    return stack->live_count * 2 < stack->sizes.count ? stack->sizes.count * probability : 0;
}

static uint32_t thinning_for(double samples)
{
    uint32_t thinning = 1;

    while (thinning < MAX_THINNING && samples >= FULL_SAMPLES << (thinning + 1))
        thinning++;
    return thinning;
}

void repeats_learn(const struct event *event, uint32_t stack, float probability)
{
    if (probability < LEAST_PROBABILITY || image.settings.interval == 0 || thread.is_repeating)
        return;

    bool is_soon = agent.now_us - thread.sampled_us <= LONGEST_PAUSE_US || event->thinning > 0;
    double samples = count_freed_samples(stacks_get(stack), probability);
    struct repeater *own = own_repeater();

    thread.sampled_us = agent.now_us;
    if (!is_soon || !(samples >= 2 * FULL_SAMPLES) || !stacks_pin(stack) ||
        (!own && !(own = adopt())))
        return;
    if (own->resting > 0) {
        own->resting--;
        return;
    }

    struct site *site = find_site(own, &event->caller);
    bool has_slot = find_slot(own, event->address);
    if ((!site || !has_slot) && --own->credit == 0) {
        forget_all(own);
        own->resting = RESTING_SAMPLES;
        return;
    }
    if (!site && !(site = learn_site(own, &event->caller)))
        return;
    site->stack = stack;
    site->thinning = thinning_for(samples);
    if (!has_slot)
        learn_address(own, event->address);
}

void repeats_after_fork(void)
{
    if (!thread.is_repeating)
        return;

    /* The interrupted call must not write to the parent's slots. They lie within one page. */
    uintptr_t page = (uintptr_t)thread.repeater->slots & ~(kernel_page_size - 1);
    kernel_mmap((void *)page, kernel_page_size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}
