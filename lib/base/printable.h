/* Users' text and figures, made fit to be shown. */
#ifndef MALT_DUMP_BASE_PRINTABLE_H
#define MALT_DUMP_BASE_PRINTABLE_H

#include <stddef.h>
#include <stdint.h>

/* Replaces, in place, each byte of invalid UTF-8, of a control character or of a character that
 * reorders text with a question mark. */
char *printable_clean(char *text);

/* Cuts clean text to at most this many characters, the last three of them dots if it was longer. */
void printable_shorten(char *text, size_t characters);
size_t printable_length(const char *text);

/* Returned by value, so that a call can stand among the arguments of a printf. */
struct figure {
    char text[32];
};

struct figure figure_bytes(uint64_t bytes);         /* "46.9 GiB" */
struct figure figure_rate(double bytes_per_second); /* "14.0 GiB/h", "flat" */
struct figure figure_duration(double seconds);      /* "3h12m" */
struct figure figure_count(uint64_t count);         /* "1,200" */

#define BYTES(value) (figure_bytes(value).text)

#endif
