/* Attributes that all of the agent uses. */
#ifndef MALT_DUMP_AGENT_OS_COMPILER_H
#define MALT_DUMP_AGENT_OS_COMPILER_H

#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define SLOW_PATH __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* For zeroed variables that every process writes to, so that they share one page. */
#define WRITTEN_AT_START __attribute__((section(".data")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

#endif
