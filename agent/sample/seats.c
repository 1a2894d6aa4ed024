/* A seat is taken while its byte of the file is locked. Such a lock lasts as long as the mapping,
 * so the kernel frees the seat however the process ends, in whichever namespace. */
#include "agent/sample/seats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/process/commands.h"
#include "agent/process/state.h"

#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

static struct flock lock_of(int seat)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = seat, .l_len = 1};
}

static void clear_if_left(int fd, int seat)
{
    uint32_t *held = &agent.commands->deferred_bytes[seat];
    uint32_t bytes = __atomic_load_n(held, __ATOMIC_RELAXED);
    struct flock lock = lock_of(seat);

    if (bytes && syscall(SYS_fcntl, fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK)
        __atomic_compare_exchange_n(held, &bytes, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void seats_take(int fd)
{
    for (int seat = 0; seat < COMMANDS_SEATS; seat++) {
        struct flock lock = lock_of(seat);

        if (agent.seat)
            clear_if_left(fd, seat);
        else if (syscall(SYS_fcntl, fd, F_OFD_SETLK, &lock) == 0)
            agent.seat = &agent.commands->deferred_bytes[seat];
        else if (errno != EAGAIN && errno != EACCES)
            return;
    }
}

bool seats_hold(uint64_t bytes)
{
    uint64_t total = 0;

    __atomic_store_n(agent.seat, (uint32_t)bytes, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (int seat = 0; seat < COMMANDS_SEATS; seat++)
        total += __atomic_load_n(&agent.commands->deferred_bytes[seat], __ATOMIC_RELAXED);
    return total <= image.settings.deferrable_bytes;
}
