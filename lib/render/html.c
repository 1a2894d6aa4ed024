#include "lib/render/html.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/number.h"
#include "lib/base/printable.h"
#include "lib/diagnose/stacks.h"
#include "lib/json/writer.h"
#include "lib/render/json.h"
#include "lib/render/words.h"

#ifndef PAGE_DIR
#define PAGE_DIR "lib/render/html"
#endif

#define EMBED(name, file)                                                       \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
            ":\n.incbin \"" PAGE_DIR "/" file "\"\n.byte 0\n.popsection");      \
    extern const char name[]

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");

/* These keep the page of the largest job under 5 MB. */
enum { MAX_SITES = 100, MAX_STACKS = 1000, MAX_LISTED = 200, MAX_RANKS = 160000 };
enum { CONTEXT_LINES = 4, LONGEST_SOURCE_LINE = 160, LARGEST_SOURCE = 16 << 20 };

/* A record can name any path, and the page may be passed on. */
static bool looks_like_source(const char *path)
{
    static const char *const endings[] = {
        "c",   "h",   "cc",  "cpp", "cxx", "c++", "hh", "hpp", "hxx", "tcc", "cu", "cuh", "f",
        "for", "f77", "f90", "f95", "f03", "f08", "py", "pyx", "rs",  "go",  "jl", "inc"};
    const char *dot = strrchr(path_base(path), '.');

    for (size_t i = 0; dot && i < ARRAY_LENGTH(endings); i++)
        if (strcasecmp(dot + 1, endings[i]) == 0)
            return path[0] == '/';
    return false;
}

static json_t *source_around(const struct code_line *at, double started_at)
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
    return json_pack("{s:o,s:o,s:b}", "first", json_whole(first), "lines", lines, "is_newer",
                     started_at > 0 && (double)status.st_mtime > started_at);
}

static void add_site_details(json_t *sites, const struct verdict *verdict)
{
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const struct call_path *path = &verdict->sites.rows[i]->path;
        json_t *stack = json_array();

        for (size_t depth = 0; depth < path->count; depth++)
            json_array_append_new(stack, json_text(name_line(&path->lines[depth]).text));
        json_object_update_new(
            json_array_get(sites, i),
            json_pack("{s:o,s:o,s:o,s:o,s:o}", "name",
                      json_text(name_site(verdict->sites.rows[i], SIZE_MAX).text), "stack", stack,
                      "named", json_whole(path->shown[0]), "resident_text",
                      json_text(words_amount(verdict->sites.rows[i], BY_RESIDENT).text), "source",
                      path->shown_count ? source_around(call_path_place(path),
                                                        verdict->principal.record->job.started_at)
                                        : json_null()));
    }
}

static json_t *timeline_of(const struct record *record)
{
    json_t *rows = json_array();

    for (const struct moment *moment = record->timeline;
         moment < record->timeline + record->timeline_length; moment++) {
        const struct usage *usage = &moment->usage;

        json_array_append_new(
            rows,
            json_pack("[f,o,o,o,o,o]", moment->time_s,
                      json_whole(min(usage->anonymous, usage->used)), json_whole(usage->shared),
                      json_whole(excess(usage->used, usage->anonymous + usage->shared)),
                      json_whole(usage->cache), json_whole(usage->swapped)));
    }
    return rows;
}

static json_t *marks_of(const struct record *record)
{
    json_t *marks = json_array();

    for (const struct dump *dump = record->dumps; dump < record->dumps + record->dump_count; dump++)
        json_array_append_new(marks, json_pack("{s:f,s:o,s:o,s:b}", "time_s", dump->time_s,
                                               "number", json_whole(dump->number), "text",
                                               json_text(words_event(dump).text), "is_failure",
                                               trigger_is_failure(dump->trigger)));
    return marks;
}

/* For each node, pairs of a rank and its KiB, in one flat list. */
static json_t *ranks_by_node(const struct verdict *verdict)
{
    const struct rank_summary *ranks = &verdict->sites.ranks;
    json_t *by_node = json_object();

    for (size_t i = 0; i < min(ranks->held.count, MAX_RANKS); i++) {
        const struct process_ref *rank = &ranks->by_size[i];
        const char *node = rank->view.record->job.node;

        if (!json_object_get(by_node, node))
            json_object_set_new(by_node, node, json_array());
        json_array_append_new(json_object_get(by_node, node), json_integer(rank->process->rank));
        json_array_append_new(json_object_get(by_node, node), json_whole(rank->held / KIB));
    }
    return by_node;
}

static json_t *flame_of(const struct verdict *verdict)
{
    json_t *names = json_array();
    json_t *stacks = json_array();
    struct stack_sums sums;

    stack_sums_create(&sums, verdict, MAX_STACKS);
    for (size_t i = 0; i < sums.line_count; i++)
        json_array_append_new(names, json_text(name_line(sums.lines[i]).text));
    for (size_t i = 0; i < sums.count; i++) {
        const uint64_t *figures = sums.items[i].figures;
        json_t *frames = json_array();

        for (size_t depth = sums.items[i].path.count; depth-- > 0;)
            json_array_append_new(frames, json_integer(sums.line_indexes[i][depth]));
        json_array_append_new(stacks, json_pack("{s:o,s:o,s:o,s:o,s:o}", "frames", frames,
                                                "resident", json_whole(figures[FIGURE_RESIDENT]),
                                                "live", json_whole(figures[FIGURE_LIVE]), "peak",
                                                json_whole(figures[FIGURE_PEAK]), "growth",
                                                json_whole(figures[FIGURE_GROWTH])));
    }
    stack_sums_clear(&sums);
    return json_pack("{s:o,s:o}", "names", names, "stacks", stacks);
}

static json_t *parts_of(const struct verdict *verdict)
{
    json_t *parts = json_array();

    for (enum pool_kind part = 0; part < POOL_KIND_COUNT && !measure_is_at_peak(verdict->measure);
         part++)
        if (verdict->account.by_kind[part] > 0)
            json_array_append_new(parts,
                                  json_pack("{s:s,s:o}", "label", kind_names[part].label, "bytes",
                                            json_whole(verdict->account.by_kind[part])));
    return parts;
}

static void cut_list(json_t *list)
{
    while (json_array_size(list) > MAX_LISTED)
        json_array_remove(list, json_array_size(list) - 1);
}

static json_t *data_of(const struct verdict *verdict)
{
    json_t *data = json_of_verdict(verdict, MAX_SITES);
    json_t *victims = json_array();

    for (size_t i = 0; i < min(verdict->victim_count, MAX_LISTED); i++)
        json_array_append_new(
            victims,
            json_pack(
                "{s:o,s:i}", "text",
                json_text(words_victim(&verdict->victims[i], &verdict->principal.record->job).text),
                "rank", (int)verdict->victims[i].process->rank));
    add_site_details(json_object_get(data, "sites"), verdict);
    cut_list(json_object_get(json_object_get(data, "ranks"), "outliers"));
    json_object_del(data, "dumps");
    json_object_update_new(data, json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:s}", "victims", victims,
                                           "victim_count", json_whole(verdict->victim_count),
                                           "timeline", timeline_of(verdict->principal.record),
                                           "marks", marks_of(verdict->principal.record),
                                           "ranks_by_node", ranks_by_node(verdict), "flame",
                                           flame_of(verdict), "parts", parts_of(verdict), "measure",
                                           measure_is_resident(verdict->measure) ? "resident"
                                           : verdict->measure == BY_REQUESTED    ? "live"
                                                                                 : "peak"));
    return data;
}

/* No text of a user's can then close the element that the data stands in. */
static int write_escaped(const char *text, size_t size, void *file)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", file);
        else
            putc(text[i], file);
    }
    return 0;
}

/* Writes the template up to a mark, and returns what follows the mark. */
static const char *write_until(FILE *file, const char *template, const char *mark)
{
    const char *at = strstr(template, mark);

    fwrite(template, 1, (size_t)(at - template), file);
    return at + strlen(mark);
}

void html_write(FILE *file, const struct verdict *verdict)
{
    json_t *data = data_of(verdict);
    const char *rest = write_until(file, page_html, "/* page.css */");

    fputs(page_css, file);
    rest = write_until(file, rest, "\"the data\"");
    json_dump_callback(data, write_escaped, file, JSON_COMPACT | JSON_REAL_PRECISION(7));
    rest = write_until(file, rest, "/* page.js */");
    fputs(page_js, file);
    fputs(rest, file);
    json_decref(data);
}
