/* CPython's frames, from 3.8 to 3.14. It is neither linked nor asked to do anything: the thread's
 * own frames are read, without the GIL, and through the kernel, so that no bad pointer can fault.
 */
#ifndef MALT_DUMP_AGENT_PYTHON_H
#define MALT_DUMP_AGENT_PYTHON_H

#include "agent/agent.h"

/* From the constructor. Sets image.python_code if the program has an interpreter that we know. */
void python_find(void);

/* Inside guard_call. Fills frames, innermost first, and returns how many: 0 if this thread runs no
 * Python, or if anything is not as expected. */
uint32_t python_frames(uint32_t *frames, uint32_t capacity, bool *cut);

/* After python_frames has found some: the frame of LEDGER_THREAD_MARKER, or 0. */
uint32_t python_thread_marker(void);

#endif
