/* The unwind rules that the job's commands have worked out, in a file of the spool that they share.
 * A build runs one compiler a thousand times, and reading its unwind data anew would be a third of
 * what each run pays for the agent. For use inside guard_call, on the agent's own stack. */
#ifndef MALT_DUMP_AGENT_STACK_RULE_CACHE_H
#define MALT_DUMP_AGENT_STACK_RULE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "agent/os/frame_rule.h"

/* Without the file, nothing is found and nothing is kept. */
void rule_cache_open(void);
void rule_cache_close(void);

/* The key is a hash of a build id and of an address in that file. */
bool rule_cache_get(uint64_t key, struct frame_rule *rule);
void rule_cache_put(uint64_t key, const struct frame_rule *rule);

#endif
