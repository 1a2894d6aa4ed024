#include "agent/stack/rules.h"

#include <sys/resource.h>

#include "agent/process/guard.h"
#include "agent/process/state.h"
#include "agent/stack/eh_frame.h"
#include "agent/stack/libunwind.h"
#include "agent/stack/unwind_data.h"
#include "agent/stack/unwinder.h"

/* A limit below this cannot spare the address space. */
enum { ROOM_FOR_UNWINDER = 64 << 20 };

void rules_open(void)
{
    if (agent.unwinder == UNWINDER_UNTRIED && (uint64_t)agent.pid == image.settings.task &&
        kernel_limit(RLIMIT_AS) >= ROOM_FOR_UNWINDER && unwinder_open())
        agent.unwinder = UNWINDER_OPEN;
}

static void withdraw(void *unused)
{
    (void)unused;
    if (agent.unwinder == UNWINDER_OPEN)
        unwinder_close();
    agent.unwinder = UNWINDER_WITHDRAWN;
}

void rules_unload_unwinder(void)
{
    guard_call(withdraw, NULL);
}

void rules_explain(uintptr_t address, uintptr_t unwind_table, struct frame_rule *rule)
{
    agent.has_new_rules = true;
    if (agent.unwinder == UNWINDER_OPEN && !unwinder_explain(address, unwind_table, rule))
        withdraw(NULL);
    if (agent.unwinder != UNWINDER_OPEN)
        eh_frame_explain(address, unwind_table, rule);
}

static void release(void *unused)
{
    const struct library *unwinder = libunwind_library();

    (void)unused;
    unwind_data_release((uintptr_t)unwinder->base,
                        agent.unwinder == UNWINDER_OPEN ? unwinder->size : 0);
}

void rules_end_walk(void)
{
    if (agent.has_new_rules && !agent.keeps_unwind_pages)
        guard_call_on_own_stack(release, NULL);
    agent.has_new_rules = false;
}
