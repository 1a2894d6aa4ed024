#include "agent/sample/deferred.h"

#include "agent/sample/activity.h"
#include "agent/sample/blocks.h"
#include "agent/sample/mappings.h"
#include "agent/sample/stacks.h"
#include "agent/stack/rules.h"

static void replay_birth(struct deferred *sample)
{
    struct ledger_block *block = &sample->block;

    agent.now_us = block->born_us;
    block->stack = stacks_intern_copy(&sample->stack, sample->kind);
    sample->id = blocks_add(block);
    if (sample->id == NO_BLOCK)
        return;
    activity_allocated(block, sample->call);
    if (sample->resized_from.size)
        activity_resized(&sample->resized_from, block);
    if (sample->kind == LEDGER_MAPPING)
        mappings_add(sample->id);
    else if (!sample->freed_turn)
        blocks_attach(sample->id);
}

static void replay_release(struct deferred *sample)
{
    struct stack_copy caller = {{.pc = sample->freed_by}};

    agent.now_us = sample->freed_us;
    blocks_remove(sample->id);
    sample->id = NO_BLOCK;
    activity_released(&sample->block, stacks_intern_copy(&caller, LEDGER_HEAP_RELEASE),
                      sample->freeing_call);
}

static void replay_releases_before(uint32_t turn)
{
    while (agent.phase == AGENT_RECORDING) {
        struct deferred *first = NULL;

        EACH_DEFERRED (sample) {
            if (sample->freed_turn && sample->freed_turn < turn && sample->id != NO_BLOCK &&
                (!first || sample->freed_us < first->freed_us))
                first = sample;
        }
        if (!first)
            return;
        replay_release(first);
    }
}

void deferred_replay(void)
{
    EACH_DEFERRED (sample) {
        replay_releases_before(sample->born_turn);
        if (agent.phase == AGENT_RECORDING)
            replay_birth(sample);
    }
    replay_releases_before(UINT32_MAX);
    rules_end_walk();
}
