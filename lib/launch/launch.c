#include "lib/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/number.h"
#include "lib/launch/preload.h"
#include "lib/options/pattern.h"
#include "lib/system/loan.h"
#include "lib/system/proc.h"

/* docs/performance.md derives the number of samples that a task's share of the limit is given. */
enum { SAMPLES_PER_SHARE = 6144, SMALLEST_INTERVAL = 4 << 10, LARGEST_INTERVAL = 1 << 20 };
enum { WATCHER_START_SECONDS = 5, FINISHER_ATTEMPTS = 8 };

uint64_t plan_read_kills(const struct plan *plan)
{
    const struct limits *limits = &plan->limits;
    const char *cgroup = plan->owns_cgroup ? limits->step_cgroup : limits->task_cgroup;

    return cgroup[0] && cgroup_counts_kills(&limits->tree, cgroup)
               ? cgroup_read_kills(&limits->tree, cgroup)
               : proc_read_node_kills();
}

static const char *get_own(void *unused, const char *name)
{
    (void)unused;
    return getenv(name);
}

static void set_own(void *unused, const char *name, const char *value)
{
    (void)unused;
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

const struct environment launch_own_environment = {get_own, set_own, NULL};

static void copy_variable(const struct environment *environment, const char *name,
                          const char *otherwise, char *buffer, size_t size)
{
    const char *value = environment->get(environment->context, name);

    if (!value || !*value || !text_copy(buffer, size, value))
        text_copy(buffer, size, otherwise);
}

void launch_fall_back_on(const char *home, struct plan *plan)
{
    if (home && home[0] == '/')
        text_format(plan->fallback_dir, sizeof plan->fallback_dir, "%s/malt-dump-%s", home,
                    plan->job.id);
}

void launch_name_folders(struct plan *plan, const struct environment *environment)
{
    const char *pattern = plan->options.dir;
    char home[FOLDER_SIZE];
    char name[256];
    char user[256];
    char array_job[sizeof plan->job.id];
    char array_task[32];

    copy_variable(environment, "HOME", "", home, sizeof home);
    copy_variable(environment, "SLURM_JOB_NAME", "job", name, sizeof name);
    copy_variable(environment, "USER", "user", user, sizeof user);
    copy_variable(environment, "SLURM_JOB_USER", user, user, sizeof user);
    copy_variable(environment, "SLURM_ARRAY_JOB_ID", plan->job.id, array_job, sizeof array_job);
    copy_variable(environment, "SLURM_ARRAY_TASK_ID", "0", array_task, sizeof array_task);
    copy_variable(environment, ENV_WORKDIR, "", plan->workdir, sizeof plan->workdir);
    if (plan->workdir[0] != '/' && !getcwd(plan->workdir, sizeof plan->workdir))
        text_copy(plan->workdir, sizeof plan->workdir, home);

    plan->fallback_dir[0] = plan->dir[0] = '\0';
    launch_fall_back_on(home, plan);
    /* A shell leaves the tilde of --option=~/x alone. */
    if (text_starts_with(pattern, "~/") && home[0]) {
        text_copy(plan->dir, sizeof plan->dir, home);
        pattern++;
    } else if (pattern[0] != '/') {
        text_format(plan->dir, sizeof plan->dir, "%s/",
                    strcmp(plan->workdir, "/") == 0 ? "" : plan->workdir);
    }
    if (!pattern_expand(pattern,
                        &(struct pattern_values){plan->job.id, name, user, array_job, array_task},
                        plan->dir, sizeof plan->dir))
        text_copy(plan->dir, sizeof plan->dir, plan->fallback_dir);
}

void launch_helper_environment(const struct environment *environment,
                               struct helper_environment *helper)
{
    static const char *const names[] = {"HOME", "PATH", "TZ", "TMPDIR", "SLURM_CONF"};
    size_t count = 0;
    size_t used = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const char *value = environment->get(environment->context, names[i]);
        char *entry = helper->text + used;

        if (value && used < sizeof helper->text &&
            text_format(entry, sizeof helper->text - used, "%s=%s", names[i], value)) {
            helper->entries[count++] = entry;
            used += strlen(entry) + 1;
        }
    }
    helper->entries[count] = NULL;
}

static void complete_plan(struct launch *launch)
{
    struct plan *plan = &launch->plan;

    plan->magic = PLAN_MAGIC;
    plan->started_us = clock_now_us();
    plan->job.started_at = clock_seconds(clock_read_us(CLOCK_REALTIME));
    limits_find("/proc", launch->stated_limit, &plan->limits);
    plan->owns_cgroup = launch->is_whole_step && plan->limits.step_cgroup[0];
    if (plan->owns_cgroup && launch->stated_limit.source == LIMIT_SCHEDULER)
        limits_cap_at_allocation(&plan->limits, plan->job.step_memory, plan->job.job_memory);
    plan->kills_before = plan->owns_cgroup ? 0 : plan_read_kills(plan);
    launch_name_folders(plan, &launch->environment);
}

static bool write_all(int spool, const char *name, int flags, const void *content, size_t size)
{
    int fd = spool_open_file(spool, name, O_WRONLY | O_CREAT | flags);
    struct rlimit file_size;

    /* Writing past this limit would kill the task. */
    if (fd >= 0 && getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        file_size.rlim_cur < (rlim_t)lseek(fd, 0, SEEK_END) + size) {
        file_close(fd);
        errno = EFBIG;
        return false;
    }
    errno = fd < 0 ? errno : ENOSPC;
    bool written = fd >= 0 && write(fd, content, size) == (ssize_t)size;
    file_close(fd);
    return written;
}

static struct task_entry describe_task(const struct launch *launch)
{
    struct task_entry task = {.pid = getpid(), .rank = launch->rank, .started_us = clock_now_us()};
    struct proc_status status;
    int fd = proc_open(task.pid, "status");

    text_copy(task.cgroup, sizeof task.cgroup, launch->plan.limits.task_cgroup);
    for (const char *const *word = launch->command; word && *word; word++)
        text_append(task.command, sizeof task.command, word == launch->command ? "%s" : " %s",
                    *word);
    if (proc_reread_status(fd, &status))
        text_copy(task.cpus, sizeof task.cpus, status.cpus);
    file_close(fd);
    return task;
}

static int join_spool(const struct launch *launch, const char *path, struct error *err)
{
    const char *step = launch->plan.job.step;
    struct task_entry task = describe_task(launch);
    int spool = spool_enter(path, err);

    if (spool < 0)
        return -1;
    bool joined =
        write_all(spool, spool_step_file(step, SPOOL_TASKS).text, O_APPEND, &task, sizeof task);
    if (joined && launch->starts_watcher) {
        /* A run of this job that lost its node may have left them. */
        unlinkat(spool, spool_step_file(step, SPOOL_STATE).text, 0);
        joined = write_all(spool, spool_step_file(step, SPOOL_STATE).text, O_EXCL, &launch->plan,
                           sizeof launch->plan);
    }
    if (!joined)
        error_set(err, "cannot write to %s: %s", path, strerror(errno));
    file_close(spool);
    return joined ? 0 : -1;
}

/* Waits until it is looking, so that even a quick program is seen from its start. */
static int start_watcher(const struct launch *launch, const char *spool, struct error *err)
{
    const char *arguments[] = {launch->install.command, "watch", spool, launch->plan.job.step,
                               NULL};
    struct helper_environment environment;
    int ready[2];

    launch_helper_environment(&launch->environment, &environment);
    if (pipe2(ready, O_CLOEXEC) < 0)
        return error_set(err, "cannot start the watcher: %s", strerror(errno));
    bool started =
        spawn_detached(&(struct spawn){arguments, environment.entries, .output = ready[1]});
    file_close(ready[1]);
    if (started)
        spawn_wait_readable(ready[0], clock_now_us() + WATCHER_START_SECONDS * SECOND);
    file_close(ready[0]);
    return started ? 0 : error_set(err, "cannot start the watcher: %s", strerror(errno));
}

static struct agent_settings settings_for(const struct plan *plan)
{
    const struct options *options = &plan->options;
    uint64_t share = limits_lowest(&plan->limits)->bytes / most(plan->job.local_tasks, 1);
    struct agent_settings settings = {
        .interval = clamp(share / SAMPLES_PER_SHARE, SMALLEST_INTERVAL, LARGEST_INTERVAL),
        .signals = options->signals,
        .call_target = options->allocation_count};

    if (options->sample != SAMPLE_AUTOMATIC)
        settings.interval = options->sample == SAMPLE_ALL ? 0 : options->sample;
    if (options->on_exit || options->signals || options->allocation_count)
        settings.duties |= DUTY_KEEP_LEDGER;

    for (int i = 0; i < PROCESS_LEVEL_COUNT; i++)
        if (level_is_set(options->process_levels[i]))
            settings.duties |= DUTY_KEEP_LEDGER;
    if (level_is_set(options->process_levels[LEVEL_STACK]))
        settings.duties |= DUTY_WATCH_STACKS;
    if (proc_read_setting("vm/overcommit_memory") == STRICT_OVERCOMMIT)
        settings.duties |= DUTY_CHECK_RESULTS;
    text_copy(settings.step, sizeof settings.step, plan->job.step);
    return settings;
}

static void set_variables(const struct launch *launch, const char *spool)
{
    const struct environment *environment = &launch->environment;
    struct agent_settings settings = settings_for(&launch->plan);
    char text[SETTINGS_TEXT_SIZE];

    settings_format(&settings, text, sizeof text);
    environment->set(environment->context, ENV_SETTINGS, text);
    environment->set(environment->context, ENV_SPOOL, spool);
    text_format(text, sizeof text, "%" PRIu64, limits_lowest(&launch->plan.limits)->bytes);
    environment->set(environment->context, ENV_MEMORY_LIMIT, text);
    preload_add(environment, launch->install.agent);
}

void launch_without_agent(const struct environment *environment)
{
    preload_remove(environment);
    environment->set(environment->context, ENV_SETTINGS, NULL);
    environment->set(environment->context, ENV_SPOOL, NULL);
    environment->set(environment->context, ENV_MEMORY_LIMIT, NULL);
}

int launch_task(struct launch *launch, struct error *err)
{
    char spool[SPOOL_PATH_SIZE];

    launch_without_agent(&launch->environment);
    complete_plan(launch);
    spool_path(launch->plan.options.spool, geteuid(), launch->plan.job.id, spool);
    if (join_spool(launch, spool, err) < 0 ||
        (launch->starts_watcher && start_watcher(launch, spool, err) < 0))
        return -1;
    set_variables(launch, spool);
    return 0;
}

enum ending launch_ending_of(int wait_status)
{
    /* A shell passes its command's signal on as 128 plus its number. */
    if (WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                 : WEXITSTATUS(wait_status) == 128 + SIGKILL)
        return ENDED_BY_SIGKILL;
    return wait_status == 0 ? ENDED_WELL : ENDED_BADLY;
}

int launch_finisher(const struct finisher *finisher, struct error *err)
{
    uint64_t deadline = clock_now_us() + FINISHER_SECONDS * SECOND;
    const char ending[] = {(char)('0' + finisher->ending), '\0'};
    const char *arguments[] = {finisher->command, "finish", finisher->spool,
                               finisher->step,    ending,   NULL};
    struct spawn spawn = {arguments, finisher->environment, -1,
                          false,     finisher->prepare,     finisher->context};
    int status = -1;

    /* Slurm kills whatever is in the step when a job is cancelled, or under srun -K. */
    for (int attempt = 0; attempt < FINISHER_ATTEMPTS; attempt++) {
        struct loan loan;
        /* Anew each time: the room may have been another step's loan. */
        bool has_room = !finisher->takes_loan || loan_take("/proc", &loan);

        status = has_room ? spawn_wait(spawn_start(&spawn), deadline) : -1;
        if (finisher->takes_loan)
            loan_repay(&loan);
        if (!has_room)
            return error_set(err,
                             "the job's memory is still full, so there is no room to explain why");
        if (status < 0 || !WIFSIGNALED(status))
            break;
    }
    if (status < 0)
        return error_set(err, "the finisher did not start, or took more than %d s",
                         FINISHER_SECONDS);
    if (status != 0)
        return error_set(err, "%s finish failed with wait status %#x", finisher->command, status);
    return 0;
}
