/* The views of `malt-dump summary`. */
#ifndef MALT_DUMP_RENDER_SUMMARY_H
#define MALT_DUMP_RENDER_SUMMARY_H

#include <jansson.h>

#include "lib/diagnose/summary.h"
#include "lib/render/page.h"

/* With its site and its advice put into words. */
struct digest summary_digest(const struct verdict *verdict, const char *folder);

void summary_write_text(struct page *page, const struct summary *summary);

/* The document of `summary --json`, which docs/files.md describes. */
json_t *summary_json(const struct summary *summary);

#endif
