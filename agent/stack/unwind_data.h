/* The pages of unwind data that the agent reads, which the program itself may never have touched.
 * For use inside guard_call. */
#ifndef MALT_DUMP_AGENT_STACK_UNWIND_DATA_H
#define MALT_DUMP_AGENT_STACK_UNWIND_DATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading one would raise SIGBUS if its file has been replaced on a network file system. */
bool unwind_data_can_read(uintptr_t address, size_t size);

/* When a library may have gone. */
void unwind_data_forget(void);

/* After a walk that read some. In a small process, takes them out of its resident size again, and
 * the unwinder's code too. */
void unwind_data_release(uintptr_t unwinder, size_t unwinder_size);

#endif
