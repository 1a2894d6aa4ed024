/* Preloaded into slurmd. Makes one of the plugin's steps fail, while a file in /run/faults names
 * it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "program.h"

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define FAILS(fault) fails("/run/faults/" fault, __builtin_return_address(0))

static bool fails(const char *fault, void *caller)
{
    Dl_info file;
    bool is_due =
        access(fault, F_OK) == 0 && dladdr(caller, &file) && strstr(file.dli_fname, "malt_dump.so");

    errno = is_due ? EMFILE : 0;
    return is_due;
}

int open(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if ((strstr(path, "/oom_score_adj") && FAILS("immunity")) ||
        (strcmp(path, "/proc/self/fd") == 0 && FAILS("descriptors")))
        return -1;
    return REAL(open)(path, flags, mode);
}

long syscall(long number, ...)
{
    long words[6];
    va_list rest;

    va_start(rest, number);
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_close_range && FAILS("descriptors"))
        return -1;
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* The namespace then seems to be another one, which cannot be joined. */
int stat(const char *path, struct stat *status)
{
    return strstr(path, "/ns/mnt") && FAILS("namespace") ? -1 : fstatat(AT_FDCWD, path, status, 0);
}

int setns(int fd, int kind);
int setns(int fd, int kind)
{
    return FAILS("namespace") ? -1 : REAL(setns)(fd, kind);
}
