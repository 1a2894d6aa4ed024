/* Every rank holds its part of a field. At each step rank 0 gathers the edges for output, into a
   buffer that it never frees. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#define CELLS (2 << 20)
#define EDGE (32 << 10)

static void write_edges(const double *field, int rank, int ranks)
{
    double *edges = NULL;

    if (rank == 0)
        edges = malloc(sizeof *edges * EDGE * ranks); /* the line to name */
    MPI_Gather(field, EDGE, MPI_DOUBLE, edges, EDGE, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

int main(int count, char **arguments)
{
    double *field = malloc(sizeof *field * CELLS);
    int rank, ranks;

    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < CELLS; i++)
        field[i] = rank + i;
    for (int step = 0; step < 100000; step++) {
        field[step % EDGE] += 1;
        write_edges(field, rank, ranks);
        usleep(30000);
    }
    return MPI_Finalize();
}
