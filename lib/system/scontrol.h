#ifndef MALT_DUMP_SYSTEM_SCONTROL_H
#define MALT_DUMP_SYSTEM_SCONTROL_H

#include <stdbool.h>
#include <stddef.h>

/* Fills text with the start of what `scontrol show KIND [NAME]` prints. False if it is not on PATH,
 * fails, or takes more than a few seconds. */
bool scontrol_show(const char *kind, const char *name, char *text, size_t size);

/* Where the value of a field begins, in a job's or a node's text, or NULL. Only the indented line
 * that begins with the field line_key is searched, since users choose the text of others. */
char *scontrol_field(char *text, const char *line_key, const char *key);

/* Whether a setting in the text of `scontrol show config` lists that word, in any letter case. */
bool scontrol_config_lists(const char *config, const char *setting, const char *word);

#endif
