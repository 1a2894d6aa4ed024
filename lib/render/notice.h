/* What a node says by itself, at once. Jobs often hang after a kill, and the output folder may not
 * be shared, so this has to be of use without the verdict. */
#ifndef MALT_DUMP_RENDER_NOTICE_H
#define MALT_DUMP_RENDER_NOTICE_H

#include "lib/record/record.h"

/* One line. A failure's does not name the folder, which may not have been tried yet. */
void notice_of_event(FILE *file, const struct record *record, const struct dump *dump,
                     const char *folder, const char *workdir);

/* One more for a failure, once there are names. folder is NULL if nothing could be saved. */
void notice_of_findings(FILE *file, const struct record *record, struct dump *dump,
                        const char *folder, const char *workdir);

/* For the site's staff, so it has no path, argument or name from the program. */
void notice_to_syslog(const struct record *record, struct dump *dump);

#endif
