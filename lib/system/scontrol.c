#include "lib/system/scontrol.h"

#include "lib/base/clock.h"
#include "lib/system/spawn.h"

enum { PATIENCE_SECONDS = 4 };

bool scontrol_show(const char *kind, const char *name, char *text, size_t size)
{
    const char *arguments[] = {"scontrol", "show", kind, name, NULL};

    return spawn_capture(arguments, clock_now_us() + PATIENCE_SECONDS * SECOND, text, size);
}
