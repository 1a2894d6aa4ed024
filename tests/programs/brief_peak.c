/* Idles, holds 150 MiB for an instant, and idles again. */
#include <sys/mman.h>

#include "program.h"

int main(void)
{
    size_t size = 150 * MIB;

    hold();
    sleep(7); /* so that the watcher has slowed down */
    void *block =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(block != MAP_FAILED && munmap(block, size) == 0);
    sleep(4);
    return 0;
}
