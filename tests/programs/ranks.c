/* ranks OUTLIER BASE EXTRA: every MPI rank holds BASE MiB, and the outlier EXTRA more. */
#include <mpi.h>

#include "program.h"

int main(int argc, char **argv)
{
    size_t base = argument(argc, argv, 2, 1) * MIB;
    size_t extra = argument(argc, argv, 3, 1) * MIB;
    int own;
    int sum;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    touch(malloc(base), base); /* site: base */
    MPI_Barrier(MPI_COMM_WORLD);
    if ((size_t)own == argument(argc, argv, 1, 0))
        touch_slowly(malloc(extra), extra, 10); /* site: extra */
    else
        pause_ms(extra / MIB * 40); /* a barrier would spin, and starve the outlier */
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (own == 0)
        printf("sum %d\n", sum);
    MPI_Finalize();
    return 0;
}
