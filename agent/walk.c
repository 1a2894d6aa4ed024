#include "agent/walk.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/code.h"
#include "agent/eh_frame.h"
#include "agent/guard.h"
#include "agent/kernel.h"
#include "agent/modules.h"
#include "agent/next.h"
#include "agent/python.h"
#include "agent/unwinder.h"
#include "lib/base/text.h"

enum { MOST_PLACES = 32768, MOST_PAGES_TO_BRIDGE = 16, ROOM_FOR_UNWINDER = 64 << 20 };

/* So many of an interpreter's own frames tell what kind of object it was making. */
enum { INTERPRETER_FRAMES = 3 };

/* What is known of one code address. */
struct place {
    uintptr_t address;
    struct frame_rule rule;
    uint32_t frame;
    bool is_agent, is_interpreter;
};

#pragma weak dlmopen

static unwinder_explain_fn *explain;

/* Survives fork, so that a child can tell if libunwind was left half way through a call. */
static volatile bool explaining;

void walk_load_unwinder(void)
{
    char path[PATH_MAX];

    /* The libraries take about 3 MiB of address space, which a tight limit cannot spare. */
    if (kernel_limit(RLIMIT_AS) < ROOM_FOR_UNWINDER ||
        !text_copy(path, sizeof path - sizeof UNWINDER_LIBRARY, image.own_path) ||
        !path_cut_last(path))
        return;
    memcpy(path + strlen(path), "/" UNWINDER_LIBRARY, sizeof "/" UNWINDER_LIBRARY);

    void *library = dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
    if (library)
        explain = (unwinder_explain_fn *)dlsym(library, "unwinder_explain");
    else
        dlerror(); /* leaves no message for the program to find */
}

bool walk_open(void)
{
    return modules_open() && index_open(&agent.rule_index) &&
           table_open(&agent.rules, sizeof(struct place), MOST_PLACES, -1, 0);
}

static uint32_t place_hash(uintptr_t address)
{
    return (uint32_t)address * 0x9e3779b1U;
}

static void forget_places(void)
{
    index_clear(&agent.rule_index);
    agent.rules.count = 0;
}

static void learn(void *argument)
{
    struct place *place = argument;
    struct loaded_module module;

    place->is_agent = code_holds(image.own_code, place->address);
    place->is_interpreter = code_holds(image.python_code, place->address);
    if (modules_find(place->address, &module)) {
        if (module.first_frame)
            place->frame = module.first_frame + (uint32_t)(place->address - module.start);
        if (module.unwind_table && explain && !explaining) {
            explaining = true;
            explain(place->address, module.unwind_table, &place->rule);
            explaining = false;
        } else if (module.unwind_table) {
            eh_frame_explain(place->address, module.unwind_table, &place->rule);
        }
    }
    arch_explain_signal_return(place->address + 1, &place->rule);
    if (!table_has_room(&agent.rules, 1))
        forget_places();
    struct place *kept = table_append(&agent.rules, 1);
    if (kept) {
        *kept = *place;
        index_add(&agent.rule_index, place_hash(place->address), agent.rules.count - 1);
    }
}

static inline const struct place *find_place(uintptr_t address, struct place *scratch)
{
    INDEX_RUN (slot, &agent.rule_index, place_hash(address)) {
        const struct place *place = (struct place *)agent.rules.items + (slot->id_plus_one - 1);

        if (LIKELY(place->address == address))
            return place;
    }
    *scratch = (struct place){.address = address};
    guard_call_on_own_stack(learn, scratch);
    return scratch;
}

/* Unwind data can be wrong, so no word is read before its page is known to be readable. The thread
 * remembers one run of such pages, which soon covers its stack. */
static SLOW_PATH bool admit(uintptr_t address)
{
    uintptr_t page = address & ~(image.page_size - 1);
    uintptr_t reach = MOST_PAGES_TO_BRIDGE * image.page_size;

    if (!kernel_can_read(address))
        return false;
    if (page - thread.readable_high < reach &&
        kernel_can_read_all(thread.readable_high, page - thread.readable_high)) {
        thread.readable_high = page + image.page_size;
    } else if (thread.readable_low - page < reach &&
               kernel_can_read_all(page, thread.readable_low - page)) {
        thread.readable_low = page;
    } else {
        thread.readable_low = page;
        thread.readable_high = page + image.page_size;
    }
    return true;
}

static inline bool is_admitted(uintptr_t address)
{
    return address - thread.readable_low < thread.readable_high - thread.readable_low;
}

static inline bool follow(struct recipe recipe, const uintptr_t *bases, uintptr_t *value)
{
    uintptr_t address = bases[recipe.base] + (uintptr_t)(intptr_t)recipe.offset;

    if (!recipe.stored) {
        *value = address;
        return true;
    }
    address &= ~(sizeof(uintptr_t) - 1);
    if (!LIKELY(is_admitted(address)) && !admit(address))
        return false;
    *value = *(const uintptr_t *)address;
    return true;
}

static inline bool step(const struct frame_rule *rule, struct registers *registers)
{
    uintptr_t bases[RULE_BASE_COUNT + 1] = {registers->sp, registers->fp};

    if (rule->kind < RULE_CALL || !follow(rule->sp, bases, &bases[FROM_CALLER_SP]) ||
        (bases[FROM_CALLER_SP] <= registers->sp && rule->kind != RULE_SIGNAL))
        return false;
    registers->sp = bases[FROM_CALLER_SP];
    return follow(rule->pc, bases, &registers->pc) && follow(rule->fp, bases, &registers->fp);
}

uint32_t walk_stack(const struct registers *start, uint32_t *frames, uint32_t capacity, bool *cut)
{
    uint32_t unloads = __atomic_load_n(&image.unloads, __ATOMIC_ACQUIRE);
    struct registers registers = *start;
    uintptr_t address = registers.pc - 1; /* within the call instruction */
    struct place scratch;
    uint32_t depth = 0;
    /* The loader may be setting up the very thread-local storage that Python would be asked for. */
    int interpreter_frames = code_holds(image.loader_code, address) ? INTERPRETER_FRAMES + 1 : 0;

    if (agent.unloads_seen != unloads) {
        agent.unloads_seen = unloads;
        forget_places();
        modules_forget_addresses();
    }
    if (!is_admitted(registers.sp))
        admit(registers.sp);
    for (int steps = 0; steps < 2 * LEDGER_MAX_DEPTH; steps++) {
        const struct place *place = find_place(address & ARCH_ADDRESS_MASK, &scratch);

        if (place->is_interpreter && interpreter_frames++ == INTERPRETER_FRAMES) {
            uint32_t script_depth = python_frames(frames + depth, capacity - depth, cut);

            if (script_depth > 0)
                return depth + script_depth;
        }
        frames[depth] = place->frame;
        depth += !place->is_agent;
        *cut = place->rule.kind != RULE_OUTERMOST;
        if (depth == capacity || !step(&place->rule, &registers) || registers.pc == 0)
            break;
        address = registers.pc - (place->rule.kind != RULE_SIGNAL);
    }
    return depth;
}
