/* The unwind rules that the job's commands have worked out, in the file that they share. Without
 * the file, nothing is found and nothing is kept. For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_STACK_RULE_CACHE_H
#define MALT_DUMP_AGENT_STACK_RULE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "agent/os/frame_rule.h"

/* The key is a hash of a build id and of an address in that file. */
bool rule_cache_get(uint64_t key, struct frame_rule *rule);
void rule_cache_put(uint64_t key, const struct frame_rule *rule);

#endif
