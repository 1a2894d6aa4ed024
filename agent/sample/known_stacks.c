#include "agent/sample/known_stacks.h"

#include <string.h>

#include "agent/sample/stacks.h"
#include "agent/stack/walk.h"

/* An interpreter reaches malloc in few ways from many lines, so a set has several entries. */
enum { SET_BITS = 6, WAYS = 8, ENTRIES = 1024, WORDS = 32768, LONGEST_TRAIL = 640 };

struct entry {
    struct trail trail;
    struct stack_reference stack, creator;
    const struct agent_thread *owner;
};

struct known_stacks {
    uint32_t entry_count, word_count;
    struct entry *sets[1 << SET_BITS][WAYS]; /* the latest first */
    struct entry entries[ENTRIES];
    struct trail_word words[WORDS];
};

static bool matches(const struct entry *entry, const struct registers *caller)
{
    return entry->owner == &thread && entry->creator.hash == thread.creator.hash &&
           walk_would_repeat(&entry->trail, caller) &&
           stacks_get(entry->stack.id)->hash == entry->stack.hash;
}

static void put_first(struct entry **set, int way, struct entry *entry)
{
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = entry;
}

static SLOW_PATH uint32_t learn(struct known_stacks *known, struct entry **set,
                                const struct registers *caller)
{
    if (known->entry_count == ENTRIES || WORDS - known->word_count < LONGEST_TRAIL)
        memset(known, 0, offsetof(struct known_stacks, entries));

    struct entry *entry = &known->entries[known->entry_count];
    *entry = (struct entry){{.words = known->words + known->word_count, .capacity = LONGEST_TRAIL},
                            .creator = thread.creator,
                            .owner = &thread};
    entry->stack = stacks_refer(stacks_intern_with_trail(caller, &entry->trail));
    if (!entry->trail.is_broken) {
        known->entry_count++;
        known->word_count += entry->trail.count;
        put_first(set, WAYS - 1, entry);
    }
    return entry->stack.id;
}

uint32_t known_stacks_intern(const struct registers *caller)
{
    if (!agent.known_stacks)
        agent.known_stacks = region_map(sizeof *agent.known_stacks, -1, 0);
    if (!agent.known_stacks)
        return stacks_intern(caller, LEDGER_HEAP);

    struct entry **set =
        agent.known_stacks->sets[hash_word(caller->pc, caller->sp) >> (64 - SET_BITS)];
    for (int way = 0; way < WAYS && set[way]; way++) {
        if (matches(set[way], caller)) {
            put_first(set, way, set[way]);
            return set[0]->stack.id;
        }
    }
    return learn(agent.known_stacks, set, caller);
}
