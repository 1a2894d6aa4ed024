#include "lib/capture/runtime_heap.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static bool runs_jvm(const struct ledger *ledger)
{
    for (uint32_t i = 0; i < ledger->header.counts[LEDGER_MODULES]; i++)
        if (text_ends_with(ledger->text + ledger->modules[i].path, "/libjvm.so"))
            return true;
    return false;
}

static bool is_own(int fd, mode_t type)
{
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
           status.st_uid == geteuid();
}

/* The folder has the user's name, and looking that up could mean asking a server. */
static int open_counters(pid_t pid)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    DIR *folders = opendir("/tmp");
    char name[16];
    int fd = -1;

    text_format(name, sizeof name, "%d", (int)pid);
    for (struct dirent *entry; folders && fd < 0 && (entry = readdir(folders));) {
        int folder = text_starts_with(entry->d_name, JVM_COUNTERS_FOLDER)
                         ? openat(dirfd(folders), entry->d_name, flags | O_DIRECTORY)
                         : -1;

        if (is_own(folder, S_IFDIR))
            fd = openat(folder, name, flags);
        file_close(folder);
    }
    if (folders)
        closedir(folders);
    return fd;
}

/* The file outlives a JVM that is killed. */
static void read_jvm(struct process *process, pid_t pid)
{
    int fd = open_counters(pid);
    char *file = memory_zeroed(JVM_COUNTERS_SIZE, 1);
    ssize_t size = is_own(fd, S_IFREG) ? read(fd, file, JVM_COUNTERS_SIZE) : -1;
    uint64_t unused;

    if (size > 0)
        heap_read_jvm_counters(file, (size_t)size, &process->heap, &unused);
    free(file);
    file_close(fd);
}

void runtime_heap_capture(struct process *process, const struct ledger *ledger)
{
    process->heap = ledger->header.heap;
    process->settings = memory_string(ledger->header.settings);
    if (!process->heap.runtime && runs_jvm(ledger))
        read_jvm(process, ledger->header.identity.pid);
}
