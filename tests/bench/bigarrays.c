/* bigarrays N [MODE] [SWEEPS]: N arrays of 100 MB. MODE 0: allocate all, then touch all;
 * MODE 1: allocate and touch one at a time. Then SWEEPS passes over them. */
#include <stdio.h>
#include <stdlib.h>
enum { LEN = 100000000 / sizeof(double) };
__attribute__((noipa)) static double *field(void)
{
    double *p = malloc(LEN * sizeof *p);
    if (!p)
        abort();
    return p;
}
__attribute__((noipa)) static void touch(double *p)
{
    for (long i = 0; i < LEN; i++)
        p[i] = i;
}
int main(int c, char **v)
{
    int n = c > 1 ? atoi(v[1]) : 10, mode = c > 2 ? atoi(v[2]) : 0, sweeps = c > 3 ? atoi(v[3]) : 4;
    double *a[40], s = 0;
    if (n < 1 || n > 40)
        return 2;
    for (int i = 0; i < n; i++) {
        a[i] = field();
        if (mode)
            touch(a[i]);
    }
    if (!mode)
        for (int i = 0; i < n; i++)
            touch(a[i]);
    fputs("bigarrays: all touched\n", stderr);
    while (sweeps--)
        for (int i = 0; i < n; i++)
            for (long j = 0; j < LEN; j++)
                s += a[i][j];
    for (int i = 0; i < n; i++)
        free(a[i]);
    fprintf(stderr, "bigarrays: finished %g\n", s);
    return 0;
}
