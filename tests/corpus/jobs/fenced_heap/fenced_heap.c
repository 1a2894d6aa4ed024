/* A tracer keeps a small record after each large aligned temporary. The records fence in the freed
   temporaries, which then never fit again: resident memory climbs while live memory stays tiny. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile record;

int main(int count, char **arguments)
{
    if (count > 1) /* shifts the heap */
        record = malloc(strtoul(arguments[1], NULL, 10));
    record = malloc(8 << 20); /* freeing one large block raises glibc's threshold for mmap */
    free(record);
    for (;;) {
        void *tensor;
        if (posix_memalign(&tensor, 64, 1 << 20))
            return 1;
        memset(tensor, 1, 1 << 20);
        __asm__ volatile("" : : "r"(tensor) : "memory");
        /* These take the scraps that alignment leaves, of whatever size, wherever the heap starts.
         */
        for (int field = 0; field < 6; field++)
            record = malloc(24 + 16 * field); /* the line to name */
        free(tensor);
        usleep(30000);
    }
}
