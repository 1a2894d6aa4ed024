/* Where the parts of malt-dump are. An installed tree can be moved as a whole. */
#ifndef MALT_DUMP_LAUNCH_INSTALL_H
#define MALT_DUMP_LAUNCH_INSTALL_H

#include <limits.h>

#include "lib/base/error.h"

#define AGENT_LIBRARY "libmalt-dump-agent.so"

struct install {
    char command[PATH_MAX];
    char agent[PATH_MAX];
};

/* Each fills in both paths, and returns -1 if either file is not there. */
int install_find_from_command(struct install *install, struct error *err);
int install_find_from_plugin(const char *plugin, struct install *install, struct error *err);

#endif
