/* Rebinds dynamic symbols in a running process, for functions that the agent must not export. For
 * use from the constructor: it takes the loader's lock. */
#ifndef MALT_DUMP_AGENT_OS_BINDINGS_H
#define MALT_DUMP_AGENT_OS_BINDINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct binding {
    const char *name;
    void *replacement;
    void **original; /* set before the replacement can be called */
};

/* For each of these functions that the library with this code address defines, makes every call
 * that is bound to it, now or later, go to the replacement. False if some could not be changed. */
bool bindings_replace_exports(uintptr_t library, const struct binding *bindings, size_t count);

/* Makes that library's own calls of these functions of other libraries go to the replacements.
 * The caller sets the originals, and one that is NULL is left alone. */
void bindings_replace_imports(uintptr_t library, const struct binding *bindings, size_t count);

#endif
