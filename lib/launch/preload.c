#include "lib/launch/preload.h"
#include "lib/base/text.h"
#include "lib/launch/install.h"
#include "lib/ledger/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRELOAD "LD_PRELOAD"

static void prepend(const struct environment *environment, const char *name, const char *entry)
{
    const char *list = environment->get(environment->context, name);
    char *longer;

    if (asprintf(&longer, "%s%s%s", entry, list && *list ? ":" : "", list ? list : "") < 0)
        return;
    environment->set(environment->context, name, longer);
    free(longer);
}

void preload_add(const struct environment *environment, const char *agent)
{
    char folder[PATH_MAX];
    const char *tunables = environment->get(environment->context, ENV_TUNABLES);

    if (!tunables || !strstr(tunables, NAMESPACES_TUNABLE))
        prepend(environment, ENV_TUNABLES, TUNABLE_FOR_UNWINDER);
    if (!strchr(agent, ' ')) {
        prepend(environment, PRELOAD, agent);
        return;
    }
    /* LD_PRELOAD splits at spaces, and the search path does not. */
    text_copy(folder, sizeof folder, agent);
    path_cut_last(folder);
    prepend(environment, "LD_LIBRARY_PATH", folder);
    prepend(environment, PRELOAD, AGENT_LIBRARY);
}

static void remove_entry(const struct environment *environment, const char *name,
                         const char *separators, const char *unwanted)
{
    const char *inherited = environment->get(environment->context, name);
    char *list = inherited && strstr(inherited, unwanted) ? strdup(inherited) : NULL;
    size_t kept = 0;

    if (!list)
        return;
    for (char *rest = list, *entry; (entry = strsep(&rest, separators));) {
        size_t length = strlen(entry);

        if (length == 0 || strcmp(path_base(entry), unwanted) == 0)
            continue;
        if (kept > 0)
            list[kept++] = ':';
        memmove(list + kept, entry, length);
        kept += length;
    }
    list[kept] = '\0';
    environment->set(environment->context, name, kept ? list : NULL);
    free(list);
}

void preload_remove(const struct environment *environment)
{
    remove_entry(environment, PRELOAD, " :", AGENT_LIBRARY);
    remove_entry(environment, ENV_TUNABLES, ":", TUNABLE_FOR_UNWINDER);
}
