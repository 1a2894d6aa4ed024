#include "agent/process/commands.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/process/state.h"

enum { LEAST_FREE_BYTES = 16 << 20 };

static bool is_whole(const struct stat *status)
{
    return status->st_size == sizeof(struct commands) &&
           (uint64_t)status->st_blocks >= sizeof(struct commands) / 512;
}

/* A write must never raise SIGBUS. In tmpfs a page that has been read is there for good, whereas a
 * disk can be full by the time that it is written. And the ledgers need the room more. */
static bool may_create(void)
{
    struct statfs spool;

    return syscall(SYS_statfs, image.spool, &spool) == 0 && spool.f_type == TMPFS_MAGIC &&
           (spool.f_blocks == 0 || spool.f_bavail * (uint64_t)spool.f_bsize >= LEAST_FREE_BYTES);
}

static bool make_whole(const char *path, const struct commands *commands)
{
    return syscall(SYS_fchmodat, AT_FDCWD, path, 0600) == 0 &&
           syscall(SYS_truncate, path, sizeof *commands) == 0 &&
           kernel_can_read_all((uintptr_t)commands, sizeof *commands);
}

void commands_open(void (*while_open)(int fd))
{
    char path[SPOOL_PATH_SIZE + sizeof "/" SPOOL_COMMANDS];
    struct stat status;

    if (agent.has_tried_commands)
        return;
    agent.has_tried_commands = true;
    if (agent_is_task() || !agent_can_spare_addresses())
        return;
    stpcpy(stpcpy(path, image.spool), "/" SPOOL_COMMANDS);
    int fd = kernel_open(path, O_RDWR | O_NOFOLLOW);
    if (fd < 0 && may_create())
        fd = kernel_open(path, O_RDWR | O_NOFOLLOW | O_CREAT);
    if (fd < 0)
        return;

    agent.commands = region_map(sizeof *agent.commands, fd, 0);
    bool is_ours = kernel_is_at(fd, path, &status);
    if (!is_ours || !agent.commands ||
        !(is_whole(&status) || (may_create() && make_whole(path, agent.commands))))
        commands_close();
    else if (while_open)
        while_open(fd);
    if (is_ours)
        kernel_close(fd);
}

void commands_reopen(void)
{
    commands_close();
    agent.has_tried_commands = false;
    commands_open(NULL);
}

void commands_close(void)
{
    if (agent.deferral)
        return;
    region_unmap(agent.commands, sizeof *agent.commands);
    agent.commands = NULL;
    agent.seat = NULL;
    agent.has_tried_commands = true;
}
