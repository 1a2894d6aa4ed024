/* For KCachegrind and callgrind_annotate, which add up the entries that name the same place. */
#include <inttypes.h>
#include <string.h>

#include "config.h"
#include "lib/export/export.h"

static const char *const events[] = {
    [FIGURE_LIVE] = "Live", [FIGURE_RESIDENT] = "Resident", [FIGURE_PEAK] = "Peak"};

/* The first event is the one that viewers show. */
static size_t event_at(size_t column, enum stack_figure first)
{
    return (first + column) % ARRAY_LENGTH(events);
}

static void write_costs(FILE *file, const uint64_t *figures, enum stack_figure first)
{
    for (size_t column = 0; column < ARRAY_LENGTH(events); column++)
        fprintf(file, " %" PRIu64, figures[event_at(column, first)]);
    putc('\n', file);
}

/* A name that begins with a number in brackets would be taken for a reference. */
static void write_name(FILE *file, const char *key, const char *name)
{
    fprintf(file, "%s=%s%s\n", key, name[0] == '(' && strchr("0123456789", name[1]) ? "_" : "",
            name[0] ? name : "???");
}

static bool is_same_function(const struct code_line *one, const struct code_line *other)
{
    return one->function[0] && strcmp(one->function, other->function) == 0 &&
           strcmp(one->file, other->file) == 0;
}

/* A function that is on a stack several times must not get its cost several times. */
static bool is_called_further_out(const struct call_path *path, size_t depth)
{
    for (size_t outer = depth + 1; outer < path->count; outer++)
        if (is_same_function(&path->lines[outer], &path->lines[depth]))
            return true;
    return false;
}

static void write_stack(FILE *file, const struct stack_sum *sum, enum stack_figure figure)
{
    struct phrase buffer;

    for (size_t depth = 0; depth < sum->path.count; depth++) {
        const struct code_line *line = &sum->path.lines[depth];

        if (depth > 0 && is_called_further_out(&sum->path, depth - 1))
            continue;
        write_name(file, "fl", line->file);
        write_name(file, "fn", name_function(line, &buffer));
        if (depth > 0) {
            write_name(file, "cfl", line[-1].file);
            write_name(file, "cfn", name_function(line - 1, &buffer));
            fprintf(file, "calls=%" PRIu64 " %" PRIu32 "\n",
                    sum->figures[FIGURE_BLOCKS] ? sum->figures[FIGURE_BLOCKS] : 1, line[-1].line);
        }
        fprintf(file, "%" PRIu32, line->line);
        write_costs(file, sum->figures, figure);
    }
}

void export_callgrind(FILE *file, const struct stack_sums *sums, enum stack_figure figure)
{
    uint64_t totals[FIGURE_COUNT] = {0};

    fputs("# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\npositions: line\nevents:",
          file);
    for (size_t column = 0; column < ARRAY_LENGTH(events); column++)
        fprintf(file, " %s", events[event_at(column, figure)]);
    fputs("\n\n", file);
    for (const struct stack_sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
        write_stack(file, sum, figure);
        for (int i = 0; i < FIGURE_COUNT; i++)
            totals[i] += sum->figures[i];
    }
    fputs("\ntotals:", file);
    write_costs(file, totals, figure);
}
