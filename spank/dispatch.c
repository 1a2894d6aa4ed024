/* Slurm's hooks, which only route. Each reports success whatever happens: a failure here would end
 * the job or drain the node. */
#include <dlfcn.h>
#include <inttypes.h>

#include "spank/plugin.h"

#pragma GCC visibility push(default)

SPANK_PLUGIN(malt_dump, 1)

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    spank_context_t context = spank_context();

    if (context == S_CTX_LOCAL || context == S_CTX_ALLOCATOR || context == S_CTX_REMOTE)
        arguments_register(spank, count, arguments);
    return ESPANK_SUCCESS;
}

#define HOOK(name, statement)                                          \
    int slurm_spank_##name(spank_t spank, int count, char **arguments) \
    {                                                                  \
        (void)count;                                                   \
        (void)arguments;                                               \
        statement;                                                     \
        return ESPANK_SUCCESS;                                         \
    }

static void options_known(spank_t spank)
{
    if (spank_context() == S_CTX_LOCAL)
        client_prepare();
    else if (spank_remote(spank))
        stepd_prepare(spank);
}

HOOK(init_post_opt, options_known(spank))
HOOK(local_user_init, client_await_verdict(spank))
HOOK(task_init_privileged, stepd_share_namespace(spank))
HOOK(task_init, task_start(spank))
HOOK(task_exit, stepd_task_ended(spank))
HOOK(exit, stepd_finish(spank))

#pragma GCC visibility pop

enum { STEP_INTERACTIVE = -6, STEP_BATCH = -5 };

int plugin_find_install(struct install *install, struct error *err)
{
    Dl_info plugin = {.dli_fname = ""};

    dladdr((void *)plugin_find_install, &plugin);
    return install_find_from_plugin(plugin.dli_fname, install, err);
}

void plugin_identify(spank_t spank, struct job *job)
{
    uint32_t id = 0;
    uint32_t step = 0;

    spank_get_item(spank, S_JOB_ID, &id);
    spank_get_item(spank, S_JOB_STEPID, &step);
    job->scheduler = SCHEDULER_SLURM;
    text_format(job->id, sizeof job->id, "%" PRIu32, id);
    if (step == (uint32_t)STEP_BATCH)
        text_copy(job->step, sizeof job->step, BATCH_STEP);
    else if (step == (uint32_t)STEP_INTERACTIVE)
        text_copy(job->step, sizeof job->step, "interactive");
    else
        text_format(job->step, sizeof job->step, "%" PRIu32, step);
}
