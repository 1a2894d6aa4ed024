#ifndef MALT_DUMP_BASE_ERROR_H
#define MALT_DUMP_BASE_ERROR_H

#include "lib/base/text.h"

struct error {
    char text[512];
};

/* Fills err with text for people. Keeps errno and returns -1, for use in a return statement. */
int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);

#endif
