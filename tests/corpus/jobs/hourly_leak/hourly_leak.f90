! Every array comes from one helper. The reader drops its pointer at each model hour, so memory
! climbs in steps, while a larger work array comes and goes in between.
module arrays
  implicit none
contains
  subroutine new_field(field, mib)
    real(8), pointer, intent(out) :: field(:)
    integer, intent(in) :: mib
    allocate(field(mib * 131072))
    field = 1
  end subroutine
end module

program model
  use arrays
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end function
  end interface
  real(8), pointer :: state(:), work(:), emissions(:)
  integer :: hour, status
  call new_field(state, 90)
  do hour = 1, 8760
    call new_field(emissions, 3) ! the line to name
    call new_field(work, 45)
    state(hour) = sum(work(:9)) + emissions(1)
    status = usleep(300000)
    deallocate(work)
    nullify(emissions)
    status = usleep(200000)
  end do
  print *, state(1)
end program
