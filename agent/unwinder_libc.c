/* What libunwind gets, in its namespace, in place of the C library's functions that would take
 * something of the program's. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/number.h"

#pragma GCC visibility push(default)

/* It opens a pipe when it starts, used or not. */
int pipe2(int fds[2], int flags)
{
    (void)flags;
    fds[0] = fds[1] = -1;
    errno = ENOSYS;
    return -1;
}

/* It allocates its address space, once. For that a second malloc would reserve a MiB. */
void *malloc(size_t size)
{
    static _Alignas(16) char memory[64 << 10];
    static size_t used;
    char *block = memory + used;

    if (size > sizeof memory - used)
        return NULL;
    used += round_up(size, 16);
    return block;
}

void *calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : malloc(size);
}

void free(void *block)
{
    (void)block;
}
