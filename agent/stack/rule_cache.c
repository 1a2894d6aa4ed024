#include "agent/stack/rule_cache.h"

#include <string.h>

#include "agent/process/commands.h"
#include "agent/process/state.h"

enum { SET_BITS = 11, WAYS = 3 };

/* Any process may be writing it, or have been killed while it did. So a rule counts only if the
 * check is that of the key and the rule together. */
struct rule_set {
    _Alignas(64) uint64_t checks[WAYS];
    struct recipe recipes[WAYS][3];
    uint8_t kinds[WAYS];
    uint8_t writes;
};

_Static_assert(sizeof(struct rule_set) << SET_BITS == COMMANDS_RULE_BYTES, "the sets fill it");

static struct rule_set *set_of(uint64_t key)
{
    return agent.commands ? (struct rule_set *)agent.commands->rules + (key >> (64 - SET_BITS))
                          : NULL;
}

static uint64_t check_of(uint64_t key, const struct frame_rule *rule)
{
    uint64_t words[2];

    _Static_assert(sizeof words == sizeof *rule, "the check covers all of a rule");
    memcpy(words, rule, sizeof words);
    return hash_word(hash_word(hash_word(1, key), words[0]), words[1]);
}

bool rule_cache_get(uint64_t key, struct frame_rule *rule)
{
    const volatile struct rule_set *set = set_of(key);

    for (int way = 0; set && way < WAYS; way++) {
        const volatile struct recipe *recipes = set->recipes[way];
        struct frame_rule found = {recipes[0], recipes[1], recipes[2], set->kinds[way]};

        if (set->checks[way] == check_of(key, &found)) {
            *rule = found;
            return true;
        }
    }
    return false;
}

void rule_cache_put(uint64_t key, const struct frame_rule *rule)
{
    struct rule_set *set = set_of(key);

    if (!set)
        return;
    unsigned way = set->writes % WAYS;
    set->writes = (uint8_t)(way + 1);
    set->recipes[way][0] = rule->sp;
    set->recipes[way][1] = rule->pc;
    set->recipes[way][2] = rule->fp;
    set->kinds[way] = (uint8_t)rule->kind;
    set->checks[way] = check_of(key, rule);
}
