/* When a thousand nodes pass a threshold together, only a few may say so. They have no means of
 * agreeing but the output folder, and a notice should not have to wait for that. So the first nodes
 * always speak, and the others compete for a few empty files. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/record/output.h"
#include "lib/watch/watch_private.h"

enum { NODES_THAT_ALWAYS_SPEAK = 2, OTHER_SPEAKERS = 2 };

static bool win_a_turn(const struct state *state, bool of_failure)
{
    char step[128];

    output_name_step(&state->plan.job, step, sizeof step);
    for (int turn = 0; turn < OTHER_SPEAKERS; turn++) {
        char path[PATH_MAX];

        text_format(path, sizeof path, "%s/.%s-%s-%d", state->written.folder,
                    of_failure ? "failed" : "passed", step, turn);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        file_close(fd);
        if (fd >= 0 || errno != EEXIST)
            return true;
    }
    return false;
}

bool speakers_include(struct state *state, bool of_failure, bool may_touch_folder)
{
    const struct job *job = &state->plan.job;
    uint32_t *speech = &state->written.speech[of_failure];

    if (job->node_index < NODES_THAT_ALWAYS_SPEAK ||
        job->node_count <= NODES_THAT_ALWAYS_SPEAK + OTHER_SPEAKERS)
        return true;
    if (*speech == SPEECH_UNDECIDED && may_touch_folder)
        *speech = win_a_turn(state, of_failure) ? SPEECH_YES : SPEECH_NO;
    return *speech == SPEECH_YES;
}
