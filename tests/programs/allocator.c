/* A preloaded allocator that gets its memory from mmap in its first malloc, and never reuses any.
 */
#include <stdatomic.h>
#include <sys/mman.h>

#include "program.h"

enum { HEADER = 16 };
#define ARENA ((size_t)4 << 30)

static char *arena;
static atomic_size_t used;

void *malloc(size_t size)
{
    if (!arena)
        arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t at = atomic_fetch_add(&used, (size + HEADER - 1) / HEADER * HEADER + HEADER);
    if (size > ARENA || at + size + HEADER > ARENA)
        return NULL;
    memcpy(arena + at, &size, sizeof size);
    return arena + at + HEADER;
}

void free(void *block)
{
    (void)block;
}

/* These call malloc through its symbol, and so through the agent a second time. */
void *calloc(size_t count, size_t size)
{
    return malloc(count * size); /* NOLINT: a size of zero is fine here */
}

void *realloc(void *block, size_t size)
{
    size_t old_size = 0;
    void *moved = malloc(size);

    if (block && moved) {
        memcpy(&old_size, (char *)block - HEADER, sizeof old_size);
        memcpy(moved, block, old_size < size ? old_size : size);
    }
    return moved;
}
