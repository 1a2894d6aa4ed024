#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/number.h"
#include "lib/base/printable.h"
#include "lib/render/html/data.h"

enum { CONTEXT_LINES = 4, LONGEST_SOURCE_LINE = 160, LARGEST_SOURCE = 16 << 20 };

/* A record can name any path, and the page may be passed on. */
static bool looks_like_source(const char *path)
{
    static const char *const endings[] = {"c",   "h",   "cc",  "cpp", "cxx", "c++",  "hh",
                                          "hpp", "hxx", "tcc", "cu",  "cuh", "f",    "for",
                                          "f77", "f90", "f95", "f03", "f08", "py",   "pyx",
                                          "rs",  "go",  "jl",  "inc", "r",   "java", "js"};
    const char *dot = strrchr(path_base(path), '.');

    for (size_t i = 0; dot && i < ARRAY_LENGTH(endings); i++)
        if (strcasecmp(dot + 1, endings[i]) == 0)
            return path[0] == '/';
    return false;
}

json_t *data_of_source(const struct code_line *at, double started_at)
{
    int fd = at->line && looks_like_source(at->file)
                 ? open(at->file, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    uint64_t first = max(excess(at->line, CONTEXT_LINES), 1);
    struct stat status;
    FILE *file =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_SOURCE
            ? fdopen(fd, "r")
            : NULL;
    char *line = NULL;
    size_t size = 0;

    if (!file) {
        file_close(fd);
        return json_null();
    }
    json_t *lines = json_array();
    for (uint64_t number = 1; number <= at->line + CONTEXT_LINES && getline(&line, &size, file) > 0;
         number++) {
        line[strcspn(line, "\r\n")] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        printable_shorten(printable_clean(line), LONGEST_SOURCE_LINE);
        if (number >= first)
            json_array_append_new(lines, json_text(line));
    }
    free(line);
    fclose(file);
    return json_pack("{s:o,s:o,s:o,s:o,s:b}", "file", json_text(at->file), "line",
                     json_whole(at->line), "first", json_whole(first), "lines", lines, "is_newer",
                     started_at > 0 && (double)status.st_mtime > started_at);
}
