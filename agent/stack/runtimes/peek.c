#include "agent/stack/runtimes/peek.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/process/state.h"

bool peek(uintptr_t address, void *copy, size_t size)
{
    /* The walk has shown this part of the thread's own stack to be readable. */
    if (thread.stack_low && address >= thread.stack_low && address < thread.stack_top &&
        size <= thread.stack_top - address) {
        memcpy(copy, (const void *)address, size);
        return true;
    }
    return syscall(SYS_process_vm_readv, (long)agent.pid, &(struct iovec){copy, size}, 1L,
                   &(struct iovec){(void *)address, size}, 1L, 0L) == (long)size;
}

uintptr_t peek_word(uintptr_t address)
{
    uintptr_t word;

    return peek(address, &word, sizeof word) ? word : 0;
}
