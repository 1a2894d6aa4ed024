/* Reads an interpreter's memory, in such a way that no bad pointer can fault. */
#ifndef MALT_DUMP_AGENT_STACK_RUNTIMES_PEEK_H
#define MALT_DUMP_AGENT_STACK_RUNTIMES_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool peek(uintptr_t address, void *copy, size_t size);

/* 0 if it cannot be read. */
uintptr_t peek_word(uintptr_t address);

#endif
