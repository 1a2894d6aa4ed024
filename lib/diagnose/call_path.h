/* A call stack as a person reads it. */
#ifndef MALT_DUMP_DIAGNOSE_CALL_PATH_H
#define MALT_DUMP_DIAGNOSE_CALL_PATH_H

#include "lib/record/record.h"

enum { PATH_SHOWN = 3 };

/* Its texts belong to the dump, and are never NULL. */
struct code_line {
    const char *function, *file;
    uint32_t line;
    const struct module *module; /* or NULL */
    uint64_t address;
    bool is_script;
};

struct call_path {
    struct code_line *lines; /* innermost first, with inlined calls as lines of their own */
    size_t count;
    bool cut;
    /* The lines that name it: the innermost that is no allocator or wrapper, then the application's
     * innermost if that one is a library's, then callers. */
    size_t shown[PATH_SHOWN];
    size_t shown_count;
};

void call_path_create(struct call_path *path, const struct dump *dump, uint32_t stack);
void call_path_clear(struct call_path *path);

/* The same for two paths whose shown lines are the same, in whichever process and on whichever
 * node. */
uint64_t call_path_key(const struct call_path *path);
uint64_t line_key(const struct code_line *line, uint64_t key);

/* A function's name without its return type, template arguments and parameters. */
void function_shorten(const char *function, char *text, size_t size);

struct phrase {
    char text[400];
};

/* "grow_mesh mesh.c:41", or "libfoo.so+0x1a2b" if nothing is known. */
struct phrase line_phrase(const struct code_line *line);

/* Up to that many of the shown lines, joined by " < ". */
struct phrase call_path_phrase(const struct call_path *path, size_t max_lines);

/* As many as it takes to reach the application's own code. */
struct phrase call_path_phrase_to_application(const struct call_path *path);

#endif
