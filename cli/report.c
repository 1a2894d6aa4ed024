#include <getopt.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "lib/render/json.h"
#include "lib/render/text.h"
#include "lib/symbols/symbols.h"

enum { SITES_IN_TEXT = 10, SITES_IN_JSON = 200 };

static const char usage[] =
    "Usage: malt-dump report [OPTION...] JOBID|PATH\n"
    "Says why a job ran out of memory, over all of its nodes and ranks. PATH is its folder, or "
    "one\n"
    "file. JOBID is looked for here, in the job's working folder and in the home.\n\n"
    "  --json          Write JSON.\n"
    "  --step=STEP     Only this step.\n"
    "  --node=NODE     Only this node.\n"
    "  --rank=N        Only this rank's sites.\n"
    "  --dump=N        The dump with this number, as the report lists them.\n"
    "  --top=N         This many sites.\n"
    "  --spool=FOLDER  Where a killed `malt-dump run --spool=FOLDER` left its evidence.\n";

struct request {
    bool wants_json;
    size_t most_sites;
    struct focus focus;
};

static bool parse_number(const char *name, long least_value, long *number)
{
    char *end;

    *number = strtol(text_trim(optarg), &end, 10);
    if (*text_trim(optarg) && !*end && *number >= least_value && *number <= INT32_MAX)
        return true;
    return cli_fail(false, "--%s: '%s' is not a whole number from %ld", name, optarg, least_value);
}

/* Returns an exit status, or -1 to go on. */
static int parse(int argc, char **argv, struct request *request)
{
    enum { JSON = 256, STEP, NODE, RANK, DUMP, TOP, SPOOL };
    static const struct option options[] = {{"json", no_argument, NULL, JSON},
                                            {"step", required_argument, NULL, STEP},
                                            {"node", required_argument, NULL, NODE},
                                            {"rank", required_argument, NULL, RANK},
                                            {"dump", required_argument, NULL, DUMP},
                                            {"top", required_argument, NULL, TOP},
                                            {"spool", required_argument, NULL, SPOOL},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    long number = 0;
    int index = 0;

    for (int code; (code = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout), cli_finish_output();
        if (code == '?' || code == ':')
            return cli_refuse_option(code, argv, options);
        if (code >= RANK && code <= TOP &&
            !parse_number(options[index].name, code != RANK, &number))
            return EXIT_USAGE;
        request->wants_json |= code == JSON;
        request->focus.has_rank |= code == RANK;
        if (code == STEP || code == NODE)
            *(code == STEP ? &request->focus.step : &request->focus.node) = text_trim(optarg);
        else if (code == RANK)
            request->focus.rank = (int32_t)number;
        else if (code == DUMP)
            request->focus.dump = (uint32_t)number;
        else if (code == TOP)
            request->most_sites = (size_t)number;
        else if (code == SPOOL)
            cli_set_spool_base(optarg);
    }
    return optind == argc - 1
               ? -1
               : cli_fail(EXIT_USAGE,
                          "report takes one job id or path; see malt-dump report --help");
}

static void write_report(const struct verdict *verdict, const struct request *request)
{
    struct page page;

    if (request->wants_json) {
        cli_write_json(
            json_of_verdict(verdict, request->most_sites ? request->most_sites : SITES_IN_JSON));
        return;
    }
    page_open(&page, "", cli_wants_colour());
    text_write_report(&page, verdict, request->most_sites ? request->most_sites : SITES_IN_TEXT);
    page_close(&page, stdout);
}

static struct symbol_search search;

struct verdict *cli_judge(struct collection *collection, const struct focus *focus)
{
    /* A node that was short of room or time has left addresses. */
    symbols_resolve(collection->records, collection->count, &search);
    return verdict_create(collection->records, collection->count, focus);
}

int command_report(int argc, char **argv)
{
    struct collection collection = {0};
    struct request request = {0};
    struct verdict *verdict = NULL;
    int status = parse(argc, argv, &request);

    if (status >= 0)
        return status;
    status = EXIT_FAILURE;
    if (locate_records(argv[optind], &collection) == 0) {
        size_t dropped = collection_keep_latest(&collection);

        if (dropped > 0)
            cli_fail(0, "leaving out %zu records of other jobs or runs in the same folder",
                     dropped);
        verdict = cli_judge(&collection, &request.focus);
        if (verdict)
            write_report(verdict, &request);
        status = verdict ? cli_finish_output()
                         : cli_fail(EXIT_FAILURE, "job %s has no such dump",
                                    collection.records[0].job.id);
    }
    verdict_destroy(verdict);
    collection_clear(&collection);
    return status;
}
