/* Sentences that several views of a verdict share. */
#ifndef MALT_DUMP_RENDER_WORDS_H
#define MALT_DUMP_RENDER_WORDS_H

#include "lib/base/printable.h"
#include "lib/diagnose/verdict.h"

/* "hit its memory limit of 46.9 GiB", "passed 80% of its 46.9 GiB" */
struct phrase words_event(const struct dump *dump);

/* Both of those with the node between, and what the limit came from. */
struct phrase words_headline(const struct verdict *verdict);

/* "killed: rank 16, pid 187374, ./run.exe, holding 4.1 GiB after 3h12m" */
/* Names its node and its step where they are not those of `subject`. */
struct phrase words_victim(const struct process_ref *victim, const struct job *subject);

/* "~44.0 GiB" for an estimate, and "10.0 MiB-95.0 MiB" where there is more doubt than that. */
struct figure words_amount(const struct merged_site *site, enum measure measure);
const char *words_measure(enum measure measure);

/* Relative to workdir if it lies there, and quoted if a shell needs that. */
struct phrase words_folder(const char *folder, const char *workdir);

/* As many of its lines as fit in that many characters. */
struct phrase words_path(const struct call_path *path, size_t room);

#endif
