! As large_reserve.cpp.
program large_reserve
    implicit none
    real(8) :: total
    integer :: i

    total = 0
    !$omp parallel do reduction(+:total)
    do i = 1, 1000000
        total = total + work(200 + command_argument_count())
    end do
    print *, total
contains
    real(8) function work(count)
        integer, intent(in) :: count
        real(8), allocatable :: values(:)
        integer :: j

        allocate(values(100000))
        do j = 1, count
            values(j) = j * 0.5d0
        end do
        work = sum(values(1:count))
    end function
end program
