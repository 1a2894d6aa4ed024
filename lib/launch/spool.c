#include "lib/launch/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

enum { ATTEMPTS = 5 };

void spool_path(const char *base, uid_t user, const char *job, char path[SPOOL_PATH_SIZE])
{
    text_format(path, SPOOL_PATH_SIZE, "%s/" SPOOL_PREFIX "%u-%s", base, (unsigned)user, job);
}

struct spool_name spool_step_file(const char *step, const char *suffix)
{
    struct spool_name name;

    text_format(name.text, sizeof name.text, SPOOL_STEP_PREFIX "%s%s", step, suffix);
    return name;
}

int spool_open(const char *path, struct error *err)
{
    int spool = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (spool < 0)
        return error_set(err, "%s: %s", path, strerror(errno));
    if (fstat(spool, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 077)) {
        file_close(spool);
        errno = EPERM;
        return error_set(err, "%s is not a private folder of this user's", path);
    }
    return spool;
}

void spool_lock(int spool)
{
    uint64_t deadline = clock_now_us() + 3 * SECOND;

    while (flock(spool, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && clock_now_us() < deadline)
        usleep(500);
}

void spool_unlock(int spool)
{
    flock(spool, LOCK_UN);
}

int spool_enter(const char *path, struct error *err)
{
    /* Another step may be removing the folder as we come. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        mode_t mask = umask(077);
        int made = mkdir(path, 0700);
        struct stat status;

        umask(mask);
        if (made < 0 && errno != EEXIST)
            return error_set(err, "cannot create %s: %s", path, strerror(errno));
        int spool = spool_open(path, err);
        if (spool < 0 && errno != ENOENT)
            return -1;
        if (spool < 0)
            continue;
        spool_lock(spool);
        if (fstat(spool, &status) == 0 && status.st_nlink > 0)
            return spool;
        file_close(spool);
    }
    return error_set(err, "%s keeps being removed", path);
}

int spool_open_file(int spool, const char *name, int flags)
{
    int fd = openat(spool, name, flags | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600);

    if (fd >= 0 && (flags & O_CREAT))
        fchmod(fd, 0600); /* whatever the umask */
    return fd;
}

void spool_each(int spool, const char *prefix, void (*visit)(const char *name, void *context),
                void *context)
{
    int fd = openat(spool, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder) {
        file_close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && text_starts_with(entry->d_name, prefix))
            visit(entry->d_name, context);
    closedir(folder);
}

static void note_found(const char *name, void *found)
{
    (void)name;
    *(bool *)found = true;
}

static void remove_entry(const char *name, void *spool)
{
    unlinkat(*(int *)spool, name, 0);
}

void spool_leave(int spool, const char *path, const char *step)
{
    static const char *const suffixes[] = {SPOOL_WAKE, SPOOL_TASKS, SPOOL_STATE};
    bool is_shared = false;

    spool_lock(spool);
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        unlinkat(spool, spool_step_file(step, suffixes[i]).text, 0);
    spool_each(spool, SPOOL_STEP_PREFIX, note_found, &is_shared);
    /* A process that outlives its task may be adding a ledger. */
    for (int attempt = 0; !is_shared && attempt < ATTEMPTS; attempt++) {
        spool_each(spool, "", remove_entry, &spool);
        if (rmdir(path) == 0 || errno != ENOTEMPTY)
            break;
    }
    spool_unlock(spool);
}
