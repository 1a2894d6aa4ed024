#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "lib/options/options.h"
#include "lib/system/scontrol.h"

static bool add_from(const char *parent, const char *job, struct collection *collection)
{
    char folder[PATH_MAX];

    if (!parent || !*parent)
        return false;
    text_format(folder, sizeof folder, "%s/" FOLDER_PREFIX "%s", parent, job);
    return collection_add_folder(collection, strcmp(parent, ".") == 0 ? folder + 2 : folder, job) >
               0 ||
           collection_add_folder(collection, parent, job) > 0;
}

static bool is_same_folder(const char *one, const char *other)
{
    struct stat first;
    struct stat second;

    return one && other && stat(one, &first) == 0 && stat(other, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void locate_job(const char *job, struct collection *collection)
{
    const char *home = getenv("HOME");
    const char *found_in = add_from(".", job, collection) ? "." : NULL;
    char text[16384];
    char *workdir;

    if (!found_in && !job[strspn(job, "0123456789_+")] &&
        scontrol_show("job", job, text, sizeof text) &&
        (workdir = scontrol_field(text, "WorkDir", "WorkDir"))) {
        workdir[strcspn(workdir, "\n")] = '\0';
        /* An array's task, 12_3, has an id of its own. */
        text[strcspn(text, " ")] = '\0';
        job = text_starts_with(text, "JobId=") ? text + strlen("JobId=") : job;
        found_in = add_from(workdir, job, collection) ? workdir : NULL;
    }
    /* Some nodes may have fallen back on it. */
    if (!is_same_folder(found_in, home))
        add_from(home, job, collection);
}

static void add_path(const char *path, bool is_folder, struct collection *collection)
{
    if (is_folder)
        collection_add_folder(collection, path, NULL);
    else
        collection_add_file(collection, path);
}

static bool recover_unfinished(const struct collection *collection)
{
    bool has_news = false;

    for (size_t i = 0; i < collection->count; i++) {
        const struct record *record = &collection->records[i];

        has_news |= !record->finished && record->job.id[0] && !strchr(record->job.id, '/') &&
                    recover_abandoned_steps(NULL, record->job.id);
    }
    return has_news;
}

int locate_records(const char *job_or_path, struct collection *collection)
{
    struct stat status;
    bool is_path = stat(job_or_path, &status) == 0;

    if (!is_path && strchr(job_or_path, '/'))
        return cli_fail(-1, "%s: %s", job_or_path, strerror(errno));
    struct collection empty = *collection;
    if (is_path)
        add_path(job_or_path, S_ISDIR(status.st_mode), collection);
    if (is_path && recover_unfinished(collection)) {
        collection_clear(collection);
        *collection = empty;
        add_path(job_or_path, S_ISDIR(status.st_mode), collection);
    }
    /* A folder that is named like a job is more often something else. */
    if (collection->count + collection->problem_count == 0 && !strchr(job_or_path, '/')) {
        const char *job =
            job_or_path +
            (text_starts_with(job_or_path, FOLDER_PREFIX) ? strlen(FOLDER_PREFIX) : 0);

        recover_abandoned_steps(NULL, job);
        locate_job(job, collection);
    }
    for (size_t i = 0; i < collection->problem_count; i++)
        cli_warn("skipping %s", collection->problems[i]);
    if (collection->count > 0)
        return 0;
    if (is_path)
        return cli_fail(-1, "%s holds no record that can be read", job_or_path);
    if (strchr(job_or_path, '.'))
        return cli_fail(-1,
                        "no records of job %s here, in its working folder or in the home. For a "
                        "step of Slurm's, give the job's id and --step",
                        job_or_path);
    return cli_fail(-1,
                    "no records of job %s here, in its working folder or in the home. A job that "
                    "reached no trigger leaves none. If the job set dir, give that path",
                    job_or_path);
}
