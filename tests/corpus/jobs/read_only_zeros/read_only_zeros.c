/* A table of 400 MiB is only read, so it holds nothing: Linux maps its zero page there. A leak
 * follows. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TABLE_SIZE (400 << 20)
#define ENTRY_SIZE (64 << 10)

static void *volatile kept;
static volatile long sum;

__attribute__((noinline)) static void scan_table(void)
{
    volatile char *table = calloc(TABLE_SIZE, 1);

    kept = (void *)table;
    for (size_t i = 0; i < TABLE_SIZE; i += 4096)
        sum += table[i];
}

__attribute__((noinline)) static void remember(void)
{
    kept = malloc(ENTRY_SIZE); /* the line to name */
    memset(kept, 1, ENTRY_SIZE);
}

int main(void)
{
    scan_table();
    for (;;) {
        for (int i = 0; i < 16; i++)
            remember();
        usleep(40000);
    }
}
