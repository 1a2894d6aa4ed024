#include "lib/launch/install.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "install-paths.h"

/* Beside the file that we run from; failing that, where configure said, since a plugin is often
 * copied into Slurm's own folder. */
static int find(const char *own_file, const char *relative, const char *configured,
                char found[PATH_MAX], struct error *err)
{
    char path[PATH_MAX];

    if (realpath(own_file, path) && path_cut_last(path) &&
        text_append(path, sizeof path, "/%s", relative) && realpath(path, found))
        return 0;
    text_copy(found, PATH_MAX, configured);
    return access(found, R_OK) < 0 ? error_set(err, "%s: %s", found, strerror(errno)) : 0;
}

static int find_agent(struct install *install, struct error *err)
{
    return find(install->command, AGENT_DIR_FROM_BINDIR "/" AGENT_LIBRARY,
                AGENT_DIR "/" AGENT_LIBRARY, install->agent, err);
}

int install_find_from_command(struct install *install, struct error *err)
{
    if (!realpath("/proc/self/exe", install->command))
        return error_set(err, "/proc/self/exe: %s", strerror(errno));
    return find_agent(install, err);
}

int install_find_from_plugin(const char *plugin, struct install *install, struct error *err)
{
    if (find(plugin, BINDIR_FROM_PLUGIN_DIR "/malt-dump", BINDIR "/malt-dump", install->command,
             err) < 0)
        return -1;
    return find_agent(install, err);
}
