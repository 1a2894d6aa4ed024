#ifndef MALT_DUMP_SYMBOLS_LOOKUP_H
#define MALT_DUMP_SYMBOLS_LOOKUP_H

#include "lib/symbols/symbols.h"

/* A module that ran in a container has the path IMAGE:PATH. This is PATH, or else the whole. */
const char *lookup_inner_path(const struct module *module);

/* Gives each frame, of a list sorted by address, at least one place: an empty one if nothing is
 * known. Meant for a process that then exits, and frees nothing. NAMING_UNTRIED means that memory
 * ran out. */
enum naming lookup_frames(const struct module *module, const struct symbol_search *search,
                          struct frame *frames, size_t count, bool wants_lines);

#endif
