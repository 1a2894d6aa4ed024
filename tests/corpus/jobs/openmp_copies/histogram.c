/* Each of OpenMP's threads counts into a histogram of its own, of 40 MiB. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    enum { BINS = 5 << 20 };
    long total = 0;

#pragma omp parallel reduction(+ : total)
    {
        volatile long *bins = calloc(BINS, sizeof *bins); /* the line to name */

        for (long bin = 0; bin < BINS; bin += 64)
            bins[bin]++;
        sleep(1);
#pragma omp barrier
        total += bins[0];
        free((void *)bins);
    }
    return total == 0;
}
