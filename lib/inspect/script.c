#include "lib/inspect/script.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/base/text.h"
#include "lib/system/proc.h"

/* Slurm's default limit on the size of a batch script. */
enum { LARGEST_SCRIPT = 4 << 20 };

static void read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    int fd = proc_open(pid, name);

    file_reread(fd, text, size);
    file_close(fd);
}

/* A shell starts a command in the background with these two signals ignored. */
static bool is_awaited(pid_t child)
{
    char status[4096] = "";

    read_proc(child, "status", status, sizeof status);

    const char *ignored = text_field(status, "SigIgn");

    return ignored && !(strtoull(ignored, NULL, 16) & (signal_bit(SIGINT) | signal_bit(SIGQUIT)));
}

uint64_t script_read_position(pid_t shell, pid_t child, char path[SCRIPT_PATH_SIZE])
{
    char link[48];
    char info[256] = "";

    text_format(link, sizeof link, "/proc/%d/fd/255", (int)shell);

    ssize_t length = readlink(link, path, SCRIPT_PATH_SIZE);

    if (length <= 0 || length == SCRIPT_PATH_SIZE || path[0] != '/')
        return 0;
    path[length] = '\0';
    text_format(link, sizeof link, "/proc/%d/exe", (int)shell);
    if (readlink(link, info, sizeof info - 1) <= 0 || !text_starts_with(path_base(info), "bash"))
        return 0;
    read_proc(shell, "fdinfo/255", info, sizeof info);
    /* Asked last: while the child is there, the shell has not gone on. */
    return is_awaited(child) ? text_field_number(info, "pos") : 0;
}

static bool begins_with_word(const char *line, const char *const *words)
{
    line += strspn(line, " \t");
    for (; *words; words++)
        if (text_starts_with(line, *words) && strchr(" \t;<>|&)", line[strlen(*words)]))
            return true;
    return false;
}

/* Whether a line closes something that an earlier line opened. */
static bool closes_block(const char *line)
{
    static const char *const openers[] = {"for", "while", "until", "if", "case", "{", "(", NULL};
    static const char *const closers[] = {"done", "fi", "esac", "}", ")", NULL};
    size_t quotes = 0;

    for (const char *at = line; *at; at++)
        quotes += *at == '"' || *at == '\'';
    for (const char *at = line; at && !begins_with_word(line, openers); at = strchr(at, ';'))
        if (begins_with_word(at += *at == ';', closers))
            return true;
    return quotes % 2;
}

static bool is_continued(const char *line)
{
    return line[strspn(line, " \t")] != '#' &&
           (text_ends_with(line, "\\") || text_ends_with(line, "|") || text_ends_with(line, "&&"));
}

/* Whether the line opens a here-document that this word closes. */
static bool opens_document(const char *line, const char *word)
{
    const char *at = strstr(line, "<<");

    return at && word[0] && text_starts_with(at + strspn(at, "<-\\\"' "), word);
}

struct script_line script_find_line(char *text)
{
    char **lines = NULL;
    size_t count = 0;

    for (char *line; text && *text && (line = strsep(&text, "\n"));)
        *ARRAY_PUSH(lines, count) = text_trim(line);
    if (count == 0)
        return (struct script_line){0};

    size_t first = count - 1;

    for (size_t i = first; i-- > 0 && first == count - 1 && strcmp(lines[i], lines[first]) != 0;)
        first = opens_document(lines[i], lines[first]) ? i : first;
    while (first > 0 && is_continued(lines[first - 1]))
        first--;

    bool is_end = closes_block(lines[first]);

    free(lines);
    return (struct script_line){(uint32_t)(is_end ? count : first + 1), is_end};
}

struct script_line script_read_line(const char *path, uint64_t position)
{
    struct script_line line = {0};
    char *text = position <= LARGEST_SCRIPT ? memory_zeroed(position + 1, 1) : NULL;

    if (text && file_read(path, text, position + 1) == (ssize_t)position)
        line = script_find_line(text);
    free(text);
    return line;
}
