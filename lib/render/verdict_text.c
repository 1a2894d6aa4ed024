#include <string.h>

#include "lib/base/number.h"
#include "lib/render/text.h"
#include "lib/render/words.h"

enum {
    VICTIMS_SHOWN = 3,
    CAUSES_SHOWN = 3,
    SITES_SHOWN = 5,
    NOTES_SHOWN = 2,
    LINES_PER_SENTENCE = 4
};

static void write_victims(struct page *page, const struct verdict *verdict, size_t shown)
{
    const struct dump *dump = verdict->principal.dump;

    if (verdict->has_failed && (dump->process_count == 0 || !process_is_victim(dump->processes)))
        page_wrap(
            page, TONE_PLAIN,
            "killed: a process that came and went between two looks, or one of malt-dump's own");
    for (size_t i = 0; i < min(verdict->victim_count, shown); i++) {
        const struct process_ref *victim = &verdict->victims[i];

        page_line(page, TONE_PLAIN, "%s",
                  words_victim(victim, &verdict->principal.record->job).text);
    }
    if (verdict->victim_count > shown)
        page_line(page, TONE_PLAIN, "and %zu more", verdict->victim_count - shown);
}

void text_write_findings(struct page *page, const struct verdict *verdict, size_t max_victims,
                         size_t max_causes)
{
    page_line(page, verdict->has_failed ? TONE_ALARM : TONE_STRONG, "%s",
              words_headline(verdict).text);
    write_victims(page, verdict, max_victims);
    for (size_t i = 0; i < min(verdict->cause_count, max_causes); i++)
        if (max_causes > CAUSES_SHOWN ||
            page->line_count + LINES_PER_SENTENCE < MAX_VERDICT_LINES / 2 + 1)
            page_wrap(page, i ? TONE_PLAIN : TONE_STRONG, "%s: %s", i ? "also" : "cause",
                      verdict->causes[i].text);
}

static size_t count_worth_showing(const struct verdict *verdict, size_t max_sites)
{
    uint64_t largest = 0;
    size_t count = 0;

    /* Such as those of the shell and srun, in a batch script whose steps did the work. */
    if (verdict->measure == BY_PEAK && verdict->site_count > 0 &&
        verdict_site_is_trifle(verdict, verdict->sites[0]))
        return 0;
    for (size_t i = 0; i < verdict->site_count; i++)
        largest = max(largest, amounts_measured(&verdict->sites[i]->all, verdict->measure));
    while (count < min(verdict->site_count, max_sites) &&
           amounts_measured(&verdict->sites[count]->all, verdict->measure) >
               max(largest, verdict->parts_total) / 200)
        count++;
    return count;
}

void text_write_site_table(struct page *page, const struct verdict *verdict, size_t max_sites)
{
    size_t count = count_worth_showing(verdict, max_sites);
    int width = (int)max(11, strlen(words_measure(verdict->measure)));

    for (size_t i = 0; i < count; i++)
        width = (int)max((size_t)width,
                         strlen(words_amount(verdict->sites[i], verdict->measure).text) + 1);
    if (count > 0 && verdict->node_count > 1)
        page_row(page, TONE_FAINT, "%*s %12s  allocated at (sums over %zu nodes)", width,
                 words_measure(verdict->measure), "growth", verdict->node_count);
    else if (count > 0)
        page_row(page, TONE_FAINT, "%*s %12s  allocated at", width, words_measure(verdict->measure),
                 "growth");
    for (size_t i = 0; i < count; i++) {
        const struct merged_site *site = verdict->sites[i];
        bool is_burst = verdict->burst.exists && site->here.burst > site->here.resident / 2;

        page_line(page, TONE_PLAIN, "%*s %12s  %s", width,
                  words_amount(site, verdict->measure).text,
                  is_burst             ? "burst"
                  : site->all.rate > 0 ? figure_rate(site->all.rate).text
                                       : "-",
                  words_path(&site->path, page_room(page, (size_t)width + 15)).text);
    }
}

void text_write_verdict(struct page *page, const struct verdict *verdict, const char *folder)
{
    const struct spread *ranks = &verdict->ranks.held;

    text_write_findings(page, verdict, VICTIMS_SHOWN, CAUSES_SHOWN);
    text_write_site_table(page, verdict, SITES_SHOWN);
    if (ranks->count > 1)
        page_line(page, TONE_PLAIN, "%zu ranks held %s to %s each, with a median of %s",
                  ranks->count, figure_bytes(ranks->least).text, figure_bytes(ranks->most).text,
                  figure_bytes(ranks->median).text);
    if (verdict->advice[0])
        page_wrap(page, TONE_GOOD, "advice: %s", verdict->advice);
    for (size_t i = 0; i < min(verdict->note_count, NOTES_SHOWN); i++)
        if (page->line_count + LINES_PER_SENTENCE < MAX_VERDICT_LINES)
            page_wrap(page, TONE_PLAIN, "note: %s", verdict->notes[i]);
    page_line(page, TONE_PLAIN, "details: malt-dump report %s", folder);
}
