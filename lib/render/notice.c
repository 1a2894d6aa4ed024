#include "lib/render/notice.h"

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
                  words_victim(&(struct victim){{record, dump}, dump->processes}, false).text);
    else
        page_line(&page, TONE_PLAIN, "%s %s", record->job.node, words_event(dump).text);
    page_close(&page, file);
}

void notice_of_findings(FILE *file, const struct record *record, struct dump *dump,
                        const char *folder, const char *workdir)
{
    struct record alone = *record;
    char line[1024] = "";
    struct page page;

    alone.dumps = dump;
    alone.dump_count = 1;

    struct verdict *verdict = verdict_create(&alone, 1, &(struct focus){0});
    const struct merged_site *site = verdict->site_count ? verdict->sites[0] : NULL;
    if (verdict->cause_count > 0)
        text_append(line, sizeof line, "; likely %s", verdict->causes[0].kind);
    if (site && amounts_measured(&site->all, verdict->measure) >= verdict->parts_total / 25)
        text_append(line, sizeof line, "; %s at %s", words_amount(site, verdict->measure).text,
                    path_phrase_to_application(&site->path).text);
    if (folder)
        text_append(line, sizeof line, "; saved in %s", words_folder(folder, workdir).text);
    page_open(&page, LOG_PREFIX, false);
    if (line[0])
        page_line(&page, TONE_PLAIN, "%s:%s", record->job.node, line + 1);
    page_close(&page, file);
    verdict_destroy(verdict);
}
