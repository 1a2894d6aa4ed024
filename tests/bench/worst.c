/* worst CASE: calls that are nearly all samples, with next to no work between them. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KEEP(p) __asm__ volatile("" : "+r"(p) : : "memory")

/* A buffer that grows by a few bytes at a time. */
static void grow(void)
{
    char *buffer = NULL;

    for (size_t size = 16; size < 64 << 20; size += 16) {
        buffer = realloc(buffer, size);
        buffer[size - 1] = 1;
        KEEP(buffer);
    }
}

static void map(void)
{
    for (int i = 0; i < 100000; i++) {
        char *pages = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        pages[0] = 1;
        munmap(pages, 1 << 20);
    }
}

/* Large blocks that are freed out of order, so that their addresses do not repeat. */
static void scatter(void)
{
    static char *blocks[256];
    uint64_t random = 1;

    for (int i = 0; i < 2000000; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        char **block = &blocks[random >> 56];

        free(*block);
        *block = malloc(20000 + (random >> 32) % 100000);
        **block = 1;
    }
}

static __attribute__((noipa)) int descend(int depth)
{
    if (depth > 0) {
        depth = descend(depth - 1);
        KEEP(depth);
        return depth;
    }
    for (int i = 0; i < 2000000; i++) {
        char *block = malloc(800000);

        memset(block, i, 16384);
        KEEP(block);
        free(block);
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (strcmp(name, "realloc") == 0)
        grow();
    else if (strcmp(name, "mmap") == 0)
        map();
    else if (strcmp(name, "scatter") == 0)
        scatter();
    else
        return strcmp(name, "deep") == 0 ? descend(90) : 2;
    return 0;
}
