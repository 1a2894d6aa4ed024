/* The file of the spool that a job's commands share. A build runs one compiler a thousand times,
 * and each run would otherwise pay for all that the agent needs. For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_PROCESS_COMMANDS_H
#define MALT_DUMP_AGENT_PROCESS_COMMANDS_H

#include <stdint.h>

enum { COMMANDS_SEATS = 64, COMMANDS_PROGRAM_BITS = 9, COMMANDS_RULE_BYTES = 128 << 10 };

/* Any process may be writing it, or have been killed while it did. */
struct commands {
    uint32_t deferred_bytes[COMMANDS_SEATS];         /* of sample/seats.c */
    uint32_t brief_runs[1 << COMMANDS_PROGRAM_BITS]; /* of sample/brief_runs.c */
    _Alignas(4096) char rules[COMMANDS_RULE_BYTES];  /* of stack/rule_cache.c */
};

/* Sets agent.commands, if this process is a command and can spare the address space. Only the first
 * call tries. The function, if there is one, gets the descriptor before it is closed. */
void commands_open(void (*while_open)(int fd));

/* Gives up the process's seat, which goes with the mapping. */
void commands_reopen(void);

/* For good, unless deferred samples still need their seat. */
void commands_close(void);

#endif
