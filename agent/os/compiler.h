/* Attributes that all of the agent uses. */
#ifndef MALT_DUMP_AGENT_OS_COMPILER_H
#define MALT_DUMP_AGENT_OS_COMPILER_H

#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define SLOW_PATH __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

#endif
