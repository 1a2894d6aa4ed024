/* --malt-dump-retry in Slurm's commands. lib/retry does the requeue. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spank/plugin.h"

#define INHERITED "SLURM_SPANK__SLURM_SPANK_OPTION_malt_dump_malt_dump_retry"
#define OPEN_MODE "SBATCH_OPEN_MODE"

static bool has_set_open_mode;

static bool is_sbatch(void)
{
    return spank_context() == S_CTX_ALLOCATOR &&
           strcmp(program_invocation_short_name, "salloc") != 0;
}

/* A requeue empties the job's output unless it is opened for appending, and that can be chosen only
 * at submission. A plugin's one way to do so is this variable. */
static void append_to_output(void)
{
    if (is_sbatch() && !getenv(OPEN_MODE))
        has_set_open_mode = setenv(OPEN_MODE, "append", 0) == 0;
}

/* Options may be abbreviated, and no other of ours begins like this one. */
static bool is_on_command_line(void)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    bool is_found = false;
    char *word = NULL;
    size_t size = 0;

    while (file && !is_found && getdelim(&word, &size, '\0', file) > 0)
        is_found = text_starts_with(word, "--malt-dump-r") && !text_ends_with(word, "=0");
    free(word);
    if (file)
        fclose(file);
    return is_found;
}

/* sbatch reads its variables after the script's lines, but before it calls us back for the command
 * line or for an inherited option. */
void retry_look_ahead(void)
{
    const char *inherited = getenv(INHERITED);

    if (is_sbatch() && ((inherited && strcmp(inherited, "0") != 0) || is_on_command_line()))
        append_to_output();
}

int retry_accept(struct error *err)
{
    append_to_output();
    if (spank_context() == S_CTX_REMOTE || is_sbatch() || getenv(INHERITED))
        return 0;
    return error_set(err, "Slurm requeues only whole batch jobs: give this option to sbatch");
}

void retry_options_known(void)
{
    if (has_set_open_mode)
        unsetenv(OPEN_MODE);
    has_set_open_mode = false;
}
