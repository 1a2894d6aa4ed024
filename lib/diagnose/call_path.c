#include "lib/diagnose/call_path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/hash.h"
#include "lib/base/memory.h"
#include "lib/base/printable.h"

enum { LONGEST_FUNCTION = 48, LONGEST_FILE = 40 };

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

void function_shorten(const char *function, char *text, size_t size)
{
    static const char anonymous[] = "(anonymous namespace)::";
    size_t length = 0;
    int depth = 0;

    /* Python's <module> and <listcomp> are names as they stand. */
    if (function[0] == '<' || function[0] == '(') {
        if (!text_starts_with(function, anonymous)) {
            text_copy(text, size, function);
            return;
        }
    }
    for (const char *at = function; *at && length + 1 < size; at++) {
        if (text_starts_with(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (depth == 0 && text_starts_with(at, "operator") &&
                   strchr(" <>()[]=+-*/!", at[strlen("operator")])) {
            size_t symbol =
                text_starts_with(at, "operator()") ? strlen("operator()") : strcspn(at, "(");

            text_format(text + length, size - length, "%.*s", (int)symbol, at);
            return;
        } else if (strchr("<([", *at)) {
            depth++;
        } else if (strchr(">)]", *at) && depth > 0) {
            depth--;
        } else if (depth == 0 && *at == ' ') {
            if (at[1] == '[' || text_starts_with(at, " const") || text_starts_with(at, " &"))
                at += at[1] == '[' ? 0 : strcspn(at, ":") - 1;
            else
                length = 0; /* that was the return type */
        } else if (depth == 0) {
            text[length++] = *at;
        }
    }
    text[length] = '\0';
}

static bool is_runtime(const struct code_line *line)
{
    static const char *const libraries[] = {
        "libc.so",   "libc-2.",  "libstdc++.so", "libc++.so",  "libc++abi.so", "libgfortran.so",
        "libifcore", "ld-linux", "ld-2.",        "libpthread", "libgomp.so",   "libomp.so",
        NULL};

    return line->module && starts_with_any(path_base(line->module->path), libraries);
}

static bool is_wrapper(const struct code_line *line)
{
    static const char *const families[] = {
        "operator new", "std::",     "__gnu_cxx::", "alloc::", "__rust_", "__rdl_", "for_alloc",
        "for__",        "_gfortran", "_FortranA",   "PyMem_",  "_PyMem_", NULL};
    static const char *const names[] = {"malloc",    "calloc",    "realloc", "xmalloc",
                                        "xcalloc",   "xrealloc",  "xstrdup", "g_malloc",
                                        "g_malloc0", "g_realloc", "g_strdup"};
    char name[128];

    if (line->is_script)
        return false;
    function_shorten(line->function, name, sizeof name);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return is_runtime(line) || starts_with_any(name, families) ||
           strstr(line->file, "/include/c++/") || strcmp(name, "_start") == 0;
}

/* Python's own code, and a library's generated code, have names such as <frozen os>. */
static bool is_generated(const char *file)
{
    static const char *const typed[] = {"<string>", "<stdin>", "<ipython-input", NULL};

    return file[0] == '<' && !starts_with_any(file, typed);
}

static bool is_users_script(const struct code_line *line)
{
    return line->is_script && !strstr(line->file, "/site-packages/") &&
           !strstr(line->file, "/dist-packages/") && !strstr(line->file, "/lib/python3") &&
           !strstr(line->file, "/lib64/python3") && !is_generated(line->file);
}

static bool is_any_script(const struct code_line *line)
{
    return line->is_script;
}

static bool is_no_wrapper(const struct code_line *line)
{
    return !is_wrapper(line);
}

static bool is_application(const struct code_line *line)
{
    return is_users_script(line) ||
           (line->module && !strstr(path_base(line->module->path), ".so") && !is_wrapper(line));
}

static size_t find_line(const struct call_path *path, size_t from,
                        bool (*test)(const struct code_line *))
{
    while (from < path->count && !test(&path->lines[from]))
        from++;
    return from;
}

static void choose_shown(struct call_path *path)
{
    size_t at = find_line(path, 0, is_users_script);

    if (at == path->count)
        at = find_line(path, 0, is_any_script);
    bool is_script = at < path->count;
    if (!is_script)
        at = find_line(path, 0, is_no_wrapper);
    if (at == path->count)
        at = 0;
    while (at < path->count && path->shown_count < PATH_SHOWN) {
        const struct code_line *line = &path->lines[at];
        size_t next = find_line(path, at + 1, is_script ? is_users_script : is_application);

        path->shown[path->shown_count++] = at;
        if (!is_script && strcmp(line->function, "main") == 0)
            break;
        at = next < path->count || is_script ? next : find_line(path, at + 1, is_no_wrapper);
    }
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void call_path_create(struct call_path *path, const struct dump *dump, uint32_t stack)
{
    *path = (struct call_path){.cut = dump->stacks[stack].cut};
    for (size_t i = 0; i < dump->stacks[stack].frame_count; i++) {
        const struct frame *frame = &dump->frames[dump->stacks[stack].frames[i]];

        for (size_t level = 0; level == 0 || level < frame->place_count; level++) {
            struct place place = frame->place_count ? frame->places[level] : (struct place){0};

            *ARRAY_PUSH(path->lines, path->count) = (struct code_line){
                or_empty(place.function),
                or_empty(place.file),
                place.line,
                frame->module == NO_MODULE ? NULL : &dump->modules[frame->module],
                frame->address,
                frame->is_script};
        }
    }
    choose_shown(path);
}

void call_path_clear(struct call_path *path)
{
    free(path->lines);
    *path = (struct call_path){0};
}

uint64_t line_key(const struct code_line *line, uint64_t key)
{
    if (line->module)
        key =
            hash_text(key, line->module->build_id[0] ? line->module->build_id : line->module->path);
    /* A compiler may copy one line to several addresses. */
    key = hash_text(hash_text(key, line->file), line->function);
    return hash_word(key, line->line ? line->line : line->address + 1);
}

uint64_t call_path_key(const struct call_path *path)
{
    uint64_t key = 1;

    for (size_t i = 0; i < path->shown_count; i++)
        key = line_key(&path->lines[path->shown[i]], key);
    return key;
}

struct phrase line_phrase(const struct code_line *line)
{
    struct phrase phrase;
    char file[256];

    function_shorten(line->function, phrase.text, 256);
    printable_shorten(printable_clean(phrase.text), LONGEST_FUNCTION);
    text_copy(file, sizeof file,
              path_base(line->file[0] || !line->module ? line->file : line->module->path));
    printable_shorten(printable_clean(file), LONGEST_FILE);

    const char *space = phrase.text[0] ? " " : "";
    if (line->file[0])
        text_append(phrase.text, sizeof phrase.text, "%s%s:%" PRIu32, space, file, line->line);
    else if (phrase.text[0] && line->module)
        text_append(phrase.text, sizeof phrase.text, " (%s)", file);
    else if (line->module)
        text_append(phrase.text, sizeof phrase.text, "%s+0x%" PRIx64, file, line->address);
    else if (!phrase.text[0])
        text_copy(phrase.text, sizeof phrase.text, "(generated code)");
    return phrase;
}

struct phrase call_path_phrase(const struct call_path *path, size_t max_lines)
{
    struct phrase phrase = {""};

    for (size_t i = 0; i < path->shown_count && i < max_lines; i++)
        text_append(phrase.text, sizeof phrase.text, "%s%s", i ? " < " : "",
                    line_phrase(&path->lines[path->shown[i]]).text);
    if (path->shown_count == 0)
        text_copy(phrase.text, sizeof phrase.text, "(call stacks that were not kept)");
    printable_clean(phrase.text);
    return phrase;
}

struct phrase call_path_phrase_to_application(const struct call_path *path)
{
    bool is_in_library = path->shown_count > 1 && !is_application(&path->lines[path->shown[0]]);

    return call_path_phrase(path, is_in_library ? 2 : 1);
}
