#include <stdlib.h>
#include <unistd.h>

#include "cli/reading.h"
#include "lib/render/html.h"
#include "lib/render/json.h"
#include "lib/render/text.h"

enum { SITES_IN_TEXT = 10, SITES_IN_JSON = 200 };

static const struct reading_command command = {
    "Usage: malt-dump report [OPTION...] JOBID|PATH\n"
    "Says why a job ran out of memory, over all of its nodes and ranks. PATH is its folder, one "
    "record,\n"
    "or a MALT profile. JOBID is looked for here, in the job's working folder and in the home.\n\n"
    "  --json             Write JSON.\n"
    "  --html=FILE        Write a web page, which needs no other file and no network.\n"
    "  --top=N            This many sites.\n",
    "json html top", 1};

static void write_html(FILE *file, const void *verdict)
{
    html_write(file, verdict);
}

static int write_report(const struct verdict *verdict, const struct reading_options *options)
{
    int status = options->html ? reading_write(options->html, write_html, verdict) : EXIT_SUCCESS;
    struct page page;

    if (options->wants_json) {
        cli_write_json(
            json_of_verdict(verdict, options->max_sites ? options->max_sites : SITES_IN_JSON));
    } else if (!options->html) {
        page_open(&page, "", cli_wants_colour());
        text_write_report(&page, verdict, options->max_sites ? options->max_sites : SITES_IN_TEXT);
        page_close(&page, stdout);
    }
    return status == EXIT_SUCCESS ? cli_finish_output() : status;
}

int command_report(int argc, char **argv)
{
    struct reading_options options;
    struct reading reading;
    int status = reading_parse(argc, argv, &command, &options);

    if (status >= 0)
        return status;
    status = reading_open(&reading, argv[optind], &options)
                 ? write_report(reading.verdict, &options)
                 : EXIT_FAILURE;
    reading_close(&reading);
    return status;
}
