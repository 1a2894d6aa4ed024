#include "lib/render/notice.h"

#include <jansson.h>
#include <pwd.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/render/page.h"
#include "lib/render/words.h"

void notice_of_event(FILE *file, const struct record *record, const struct dump *dump,
                     const char *folder, const char *workdir)
{
    struct page page;

    page_open(&page, LOG_PREFIX, false);
    if (!trigger_is_failure(dump->trigger))
        page_line(&page, TONE_PLAIN, "%s %s; profiles are in %s", record->job.node,
                  words_event(dump).text, words_folder(folder, workdir).text);
    else if (dump->process_count > 0 && process_is_victim(dump->processes))
        page_line(&page, TONE_PLAIN, "%s%s %s; %s",
                  dump->trigger == TRIGGER_OOM_KILL ? "" : "the job on ", record->job.node,
                  words_event(dump).text,
                  words_victim(&(struct process_ref){{record, dump}, dump->processes}, &record->job)
                      .text);
    else
        page_line(&page, TONE_PLAIN, "%s %s", record->job.node, words_event(dump).text);
    page_close_to_log(&page, file);
}

/* The verdict points into `alone`. */
static struct verdict *judge_alone(struct record *alone, struct dump *dump)
{
    alone->dumps = dump;
    alone->dump_count = 1;
    return verdict_create(alone, 1, &(struct focus){0});
}

void notice_of_findings(FILE *file, const struct record *record, struct dump *dump,
                        const char *folder, const char *workdir)
{
    struct record alone = *record;
    char line[1024] = "";
    struct page page;
    struct verdict *verdict = judge_alone(&alone, dump);
    const struct merged_site *site = verdict->site_count ? verdict->sites[0] : NULL;
    if (verdict->cause_count > 0)
        text_append(line, sizeof line, "; likely %s", verdict->causes[0].kind);
    if (site && amounts_measured(&site->all, verdict->measure) >= verdict->parts_total / 25)
        text_append(line, sizeof line, "; %s at %s", words_amount(site, verdict->measure).text,
                    call_path_phrase_to_application(&site->path).text);
    if (folder)
        text_append(line, sizeof line, "; saved in %s", words_folder(folder, workdir).text);
    page_open(&page, LOG_PREFIX, false);
    if (line[0])
        page_line(&page, TONE_PLAIN, "%s:%s", record->job.node, line + 1);
    page_close_to_log(&page, file);
    verdict_destroy(verdict);
}

void notice_to_syslog(const struct record *record, struct dump *dump)
{
    struct record alone = *record;
    struct verdict *verdict = judge_alone(&alone, dump);
    const struct passwd *user = getpwuid(getuid());
    json_t *fields = json_pack(
        "{ss ss ss? sI ss ss sI ss?}", "job", record->job.id, "step", record->job.step, "user",
        user ? user->pw_name : NULL, "uid", (json_int_t)getuid(), "node", record->job.node,
        "outcome", verdict_outcome(verdict), "limit_bytes", (json_int_t)dump->limit.bytes, "cause",
        verdict->cause_count ? verdict->causes[0].kind : NULL);
    char *line = json_dumps(fields, JSON_COMPACT | JSON_ENSURE_ASCII);

    openlog("malt-dump", 0, LOG_USER);
    if (line)
        syslog(LOG_NOTICE, "%s", line);
    closelog();
    free(line);
    json_decref(fields);
    verdict_destroy(verdict);
}
