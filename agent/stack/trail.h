/* The words of memory on which one walk of a stack depended, in the order in which it read them.
 * While they hold the same values, a walk from the same registers would give the same frames.
 * Comparing them takes no lock and no table, and a tenth of the time of a walk. */
#ifndef MALT_DUMP_AGENT_STACK_TRAIL_H
#define MALT_DUMP_AGENT_STACK_TRAIL_H

#include "agent/process/state.h"

struct trail_word {
    const uintptr_t *address;
    uintptr_t value;
};

struct trail {
    struct registers start;
    struct trail_word *words; /* those of the thread's own stack, and then an interpreter's */
    uintptr_t script_thread;  /* the interpreter's state of this thread, or 0 if none was read */
    uint32_t unloads;
    uint16_t native_count, count, capacity;
    bool needs_fp;
    bool is_broken; /* the walk depended on something that it could not note */
};

static inline void trail_note(struct trail *trail, uintptr_t address, uintptr_t value)
{
    if (trail->count < trail->capacity)
        trail->words[trail->count++] = (struct trail_word){(const uintptr_t *)address, value};
    else
        trail->is_broken = true;
}

/* Stops at the first difference, so it reads a word only through pointers that still hold. */
static inline bool trail_words_hold(const struct trail_word *word, const struct trail_word *end)
{
    while (word < end && *word->address == word->value)
        word++;
    return word == end;
}

#endif
