/* jitter SECONDS: a tight MPI loop, in which a delay of any rank is a delay of all. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_US = 100000 };

static long counts[LONGEST_US + 1];

static int percentile(long rounds, double share)
{
    long seen = 0;
    int us = 0;

    while ((double)(seen += counts[us]) < share * (double)rounds)
        us++;
    return us + 1;
}

int main(int argc, char **argv)
{
    long rounds = 0;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double before = MPI_Wtime();
    double end = before + atof(argv[1]);
    for (int is_over = 0; !is_over; rounds++) {
        int wants_end = before > end;

        MPI_Allreduce(&wants_end, &is_over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        double after = MPI_Wtime();
        double us = (after - before) * 1e6;
        counts[us < LONGEST_US ? (int)us : LONGEST_US]++;
        before = after;
    }
    if (rank == 0)
        printf("%ld rounds, half under %d us, 99.9%% under %d us, all under %d us\n", rounds,
               percentile(rounds, 0.5), percentile(rounds, 0.999), percentile(rounds, 1));
    MPI_Finalize();
    return 0;
}
