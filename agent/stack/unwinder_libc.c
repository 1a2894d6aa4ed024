/* What libunwind gets, in its namespace, in place of the C library's functions that would take
 * something of the program's. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)

/* It opens a pipe when it starts, used or not. */
int pipe2(int fds[2], int flags)
{
    (void)flags;
    fds[0] = fds[1] = -1;
    errno = ENOSYS;
    return -1;
}

/* It allocates once, at load. For that a second malloc would reserve a MiB. */
void *malloc(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return block == MAP_FAILED ? NULL : block;
}

void *calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : malloc(size);
}

void free(void *block)
{
    (void)block;
}
