/* copies own|items: OpenMP threads that each fill a work array of 16 MiB, or that fill 24 items of
 * 4 MiB between them. */
#include <stdlib.h>
#include <string.h>

static void *filled(size_t size)
{
    char *volatile block = malloc(size);

    return memset(block, 1, size);
}

int main(int argc, char **argv)
{
    static void *volatile items[24];

    if (argc > 1 && strcmp(argv[1], "items") == 0) {
#pragma omp parallel for
        for (int item = 0; item < 24; item++)
            items[item] = filled(4 << 20);
        return items[0] == NULL;
    }
#pragma omp parallel
    {
        void *volatile work = filled(16 << 20);

#pragma omp barrier
        free(work);
    }
    return 0;
}
