! fields allocate|too-much|common|automatic|openmp|sum: the ways in which Fortran programs take memory.
module mesh
    implicit none
    real(8), allocatable :: pressure(:)
contains
    subroutine refine(cells)
        integer, intent(in) :: cells
        allocate (pressure(cells)) ! site: allocate
        pressure = 1
    end subroutine refine

    subroutine smooth(cells)
        integer, intent(in) :: cells
        real(8), volatile :: work(cells)
        work = 2 ! site: automatic
        print '(f4.1)', work(cells)
    end subroutine smooth

    subroutine fill_common()
        integer, parameter :: mib = 131072
        real(8), volatile :: grid(200*mib)
        integer :: part
        common/big_grid/grid
        do part = 0, 199
            grid(part*mib + 1:(part + 1)*mib) = 1
            if (mod(part, 30) == 29) call sleep(1)
        end do
    end subroutine fill_common

    subroutine sum_in_parallel()
        real(8), allocatable :: row(:)
        real(8) :: total
        integer :: i
        total = 0
        !$omp parallel do private(row) reduction(+:total)
        do i = 1, 20000
            allocate (row(mod(i, 700) + 1))
            row = i
            total = total + sum(row)
            deallocate (row)
        end do
        print '(f20.1)', total
    end subroutine sum_in_parallel
end module mesh

program fields
    use mesh
    use omp_lib
    implicit none
    character(16) :: scenario
    call get_command_argument(1, scenario)
    select case (scenario)
    case ('allocate')
        call refine(1048576) ! site: refine
    case ('too-much')
        call refine(100*1048576)
    case ('common')
        call fill_common()
    case ('automatic')
        call smooth(4*1048576)
    case ('openmp')
        !$omp parallel num_threads(2)
        if (omp_get_thread_num() == 1) call smooth(1048576)
        !$omp end parallel
    case ('sum')
        call sum_in_parallel()
    end select
end program fields
