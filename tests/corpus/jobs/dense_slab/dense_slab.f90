! The box is cut into slabs of equal width, one for each rank. Nearly all particles lie in one slab.
program dense_slab
  use mpi
  implicit none
  integer, parameter :: background = 100000, halo = 4600000, halo_slab = 2
  real(8), allocatable :: mesh(:), particles(:, :)
  real(8) :: mass, total
  integer :: rank, count, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate(mesh(4 * 131072))
  mesh = 0.5
  count = background
  if (rank == halo_slab) count = count + halo
  call MPI_Barrier(MPI_COMM_WORLD, error)
  allocate(particles(6, count)) ! the line to name
  particles = 1 + rank
  call sleep(3)
  mass = sum(particles(1, ::100)) + sum(mesh)
  call MPI_Reduce(mass, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD, error)
  if (rank == 0) print *, total
  call MPI_Finalize(error)
end program
