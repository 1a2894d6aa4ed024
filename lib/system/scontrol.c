#include "lib/system/scontrol.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/system/spawn.h"

enum { PATIENCE_SECONDS = 4 };

bool scontrol_show(const char *kind, const char *name, char *text, size_t size)
{
    const char *arguments[] = {"scontrol", "show", kind, name, NULL};
    uint64_t deadline = clock_now_us() + PATIENCE_SECONDS * SECOND;
    char overflow[1024];
    size_t used = 0;
    int channel[2];

    text[0] = '\0';
    if (pipe2(channel, O_CLOEXEC) < 0)
        return false;
    pid_t child = spawn_start(
        &(struct spawn){arguments, (const char *const *)environ, channel[1], true, NULL, NULL});
    close(channel[1]);
    while (spawn_wait_readable(channel[0], deadline)) {
        bool is_full = used == size - 1;
        ssize_t length = is_full ? read(channel[0], overflow, sizeof overflow)
                                 : read(channel[0], text + used, size - 1 - used);

        if (length <= 0)
            break;
        used += is_full ? 0 : (size_t)length;
    }
    text[used] = '\0';
    close(channel[0]);
    return spawn_wait(child, deadline) == 0;
}
