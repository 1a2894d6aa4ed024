#include "agent/os/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/os/arch.h"
#include "agent/os/symbols.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"

#ifndef F_GET_SEALS
#define F_GET_SEALS 1034
#endif

WRITTEN_AT_START size_t kernel_page_size;

static int ask_time(clockid_t clock, struct timespec *now)
{
    return (int)syscall(SYS_clock_gettime, clock, now);
}

int (*kernel_read_clock)(clockid_t, struct timespec *) = ask_time;

/* The agent's own, hidden from the program. A preloaded libfaketime would change libc's answer. */
__asm__(".hidden clock_gettime");
int clock_gettime(clockid_t clock, struct timespec *now)
{
    return kernel_read_clock(clock, now);
}

uint64_t kernel_now_us(void)
{
    struct timespec now = {0};

    arch_syscall(SYS_clock_gettime, CLOCK_BOOTTIME, (long)&now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec / 1000;
}

void kernel_start(void)
{
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);

    kernel_page_size = getauxval(AT_PAGESZ);
    for (const struct link_map *file = symbols_first_file(); vdso && file; file = file->l_next) {
        if (file->l_addr != vdso)
            continue;
        struct symbols symbols = symbols_of(file->l_addr, file->l_ld);
        __typeof__(kernel_read_clock) found = symbols_find(&symbols, ARCH_VDSO_CLOCK);

        kernel_read_clock = found ? found : ask_time;
        return;
    }
}

void *kernel_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd,
                           offset);
}

int kernel_munmap(void *address, size_t size)
{
    return (int)syscall(SYS_munmap, address, size);
}

void *kernel_mremap(void *address, size_t old_size, size_t size, int flags, void *target)
{
    return (void *)syscall(SYS_mremap, address, old_size, size, (long)flags, target);
}

int kernel_mprotect(void *address, size_t size, int protection)
{
    return (int)syscall(SYS_mprotect, address, size, (long)protection);
}

int kernel_madvise(void *address, size_t size, int advice)
{
    return (int)syscall(SYS_madvise, address, size, advice);
}

int kernel_open(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

void kernel_close(int fd)
{
    syscall(SYS_close, fd);
}

int kernel_stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

bool kernel_is_at(int fd, const char *path, struct stat *status)
{
    struct stat by_fd;

    return kernel_stat(path, status) == 0 && syscall(SYS_fstat, fd, &by_fd) == 0 &&
           status->st_dev == by_fd.st_dev && status->st_ino == by_fd.st_ino;
}

bool kernel_close_if_at(int fd, const char *path, struct stat *status)
{
    if (!kernel_is_at(fd, path, status))
        return false;
    kernel_close(fd);
    return true;
}

bool kernel_stat_memory_file(int fd, struct stat *status)
{
    /* Only files in memory have seals, and the kernel answers without asking the file system. */
    return syscall(SYS_fcntl, fd, F_GET_SEALS) >= 0 && syscall(SYS_fstat, fd, status) == 0;
}

pid_t kernel_pid(void)
{
    return (pid_t)arch_syscall(SYS_getpid, 0, 0);
}

pid_t kernel_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

uint64_t kernel_limit(int resource)
{
    uint64_t soft_and_hard[2] = {UINT64_MAX, UINT64_MAX};

    syscall(SYS_prlimit64, 0, resource, NULL, soft_and_hard);
    return soft_and_hard[0];
}

size_t kernel_read_file(const char *path, char *buffer, size_t size)
{
    int fd = kernel_open(path, O_RDONLY);
    /* pread takes nothing from the program, should it have put a file of its own on this number. */
    long length = fd < 0 ? 0 : syscall(SYS_pread64, fd, buffer, size - 1, 0L);

    if (fd >= 0)
        kernel_close(fd);
    if (length < 0)
        length = 0;
    buffer[length] = '\0';
    return (size_t)length;
}

char *kernel_path_number(char *end, uint64_t number, unsigned base)
{
    size_t digits = 1;

    for (uint64_t rest = number; rest >= base; rest /= base)
        digits++;
    end[digits] = '\0';
    for (size_t i = digits; i-- > 0; number /= base)
        end[i] = "0123456789abcdef"[number % base];
    return end + digits;
}

long kernel_mapped_path(uintptr_t start, size_t size, char *buffer, size_t buffer_size)
{
    char path[64] = "/proc/self/map_files/";
    char *end = kernel_path_number(path + strlen(path), start, 16);

    *end++ = '-';
    kernel_path_number(end, start + size, 16);
    return syscall(SYS_readlinkat, AT_FDCWD, path, buffer, buffer_size);
}

bool kernel_maps_file(uintptr_t start, size_t size)
{
    char target;

    return kernel_mapped_path(start, size, &target, 1) >= 0 || errno != ENOENT;
}

bool kernel_maps_all(uintptr_t start, size_t size)
{
    int saved_errno = errno;
    bool is_mapped = syscall(SYS_msync, start, size, MS_ASYNC) == 0; /* which writes nothing */

    errno = saved_errno;
    return is_mapped;
}

bool kernel_can_read(uintptr_t address)
{
    uintptr_t word = address & ~(uintptr_t)7;

    /* This compares the word, and then wakes and moves no waiter. No sandbox forbids futex. */
    return word != 0 &&
           (syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &word, 1L) == 0 ||
            errno == EAGAIN);
}

bool kernel_can_read_all(uintptr_t address, size_t size)
{
    for (uintptr_t at = address; at - address < size; at = (at | (kernel_page_size - 1)) + 1)
        if (!kernel_can_read(at))
            return false;
    return true;
}

bool kernel_reserve_page(void *page)
{
    if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, page) < 0)
        return false;
    memset(page, 0, sizeof(struct timespec));
    return true;
}

uint64_t kernel_block_signals(void)
{
    uint64_t blocked = ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                         signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGSYS));
    uint64_t before = 0;

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof before);
    return before;
}

void kernel_restore_signals(uint64_t mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}
