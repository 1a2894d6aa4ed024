/* Fills MIB of heap, and then:
 *   stall heap MIB                  goes over it for ever
 *   stall locked MIB                locks nearly all of it, and waits
 *   stall mapped MIB FILE FILE_MIB  goes over a mapped file for ever
 *   stall stream MIB FILE SECONDS   reads a file again and again
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "program.h"

/* In an order that no readahead follows. */
static void go_over(const volatile char *memory, size_t size)
{
    for (size_t at = 0;; at = (at + (size_t)1021 * PAGE) % size)
        (void)memory[at];
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    size_t size = argument(argc, argv, 2, 1) * MIB;
    size_t amount = argument(argc, argv, 4, 1);
    char *held = touch(malloc(size), size); /* site: held */

    if (strcmp(argv[1], "locked") == 0) {
        CHECK(mlock(held, size - size / 32) == 0);
        hold();
        return 0;
    }
    if (argc < 4)
        go_over(held, size);
    int fd = open(argv[3], O_RDONLY);
    CHECK(fd >= 0);
    if (strcmp(argv[1], "mapped") == 0)
        go_over(mmap(NULL, amount * MIB, PROT_READ, MAP_SHARED, fd, 0), amount * MIB);
    for (time_t end = time(NULL) + (time_t)amount; time(NULL) < end;)
        if (read(fd, buffer, sizeof buffer) <= 0)
            lseek(fd, 0, SEEK_SET);
    return 0;
}
