! A work array is private, so each of OpenMP's threads has a copy of 40 MiB on its stack.
program openmp_private
  implicit none
  real(8) :: total = 0
  integer :: band
  !$omp parallel do reduction(+:total) schedule(static, 1)
  do band = 1, 8
    total = total + energy(band)
  end do
  print *, total
contains
  real(8) function energy(band)
    integer, intent(in) :: band
    real(8), volatile :: work(40 * 131072)
    work = band
    call sleep(1)
    energy = work(band)
  end function
end program
