#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/capture/reconcile.h"
#include "lib/inspect/areas.h"
#include "lib/inspect/pagemap.h"
#include "tests/unit/unit.h"

/* Touches every nth page of a part of a fresh mapping, and measures the whole. */
static uint64_t measured(size_t size, size_t from, size_t to, size_t nth)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int fd = proc_open(getpid(), "pagemap");

    assert_ptr_not_equal(start, MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    for (size_t at = from; at < to; at += nth * (size_t)getpagesize())
        start[at] = 1;
    uint64_t bytes =
        pagemap_measure(fd, (uintptr_t)start, (uintptr_t)start + size, PAGE_OWN, 96).bytes;
    munmap(start, size);
    close(fd);
    return bytes;
}

TEST(runs_of_pages_are_measured_exactly_in_a_range_of_any_size)
{
    assert_int_equal(measured(8 * MIB, MIB, 8 * MIB, 2), 7 * MIB / 2);
    assert_int_equal(measured(200 * MIB, 30 * MIB, 71 * MIB, 1), 41 * MIB);
    assert_int_equal(measured(1024 * GIB, 0, 37 * MIB, 1), 37 * MIB);
    assert_int_equal(measured(1024 * GIB, 0, 0, 1), 0);
}

TEST(scattered_pages_are_estimated)
{
    /* 96 points at one chance in two: five standard deviations. */
    assert_near(measured(128 * MIB, 0, 128 * MIB, 2), 64 * MIB, 33 * MIB);
}

TEST(pages_that_a_new_child_shares_are_still_its_parents)
{
    static volatile char data[64 * MIB];
    struct scan_request request = {.pid = getpid(), .status_fd = proc_open(getpid(), "status")};
    struct page_scan look;

    for (size_t at = 0; at < sizeof data; at += 4 * KIB)
        data[at] = 1;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(pause());
    bool has_looked = page_scan_take(&request, &look);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    close(request.status_fd);
    assert_true(has_looked);
    assert_near(look.statics, sizeof data, sizeof data / 8);
}

TEST(mappings_are_told_apart)
{
    char text[] = "00400000-00401000 r--p 00000000 08:01 5 /home/a b/app\n"
                  "00401000-00402000 r-xp 00001000 08:01 5 /home/a b/app\n"
                  "00402000-00403000 rw-p 00002000 08:01 5 /home/a b/app\n"
                  "00403000-00a00000 rw-p 00000000 00:00 0 [heap]\n"
                  "7f0000000000-7f0000021000 rw-p 00000000 00:00 0\n"
                  "7f0000021000-7f0004000000 ---p 00000000 00:00 0\n"
                  "7f0005000000-7f0005001000 ---p 00000000 00:00 0\n"
                  "7f0005001000-7f0005801000 rw-p 00000000 00:00 0\n"
                  "7f0006001000-7f0006801000 rw-s 00000000 00:01 9 /dev/shm/x (deleted)\n"
                  "7f0007001000-7f0007801000 rw-p 00000000 00:00 0\n"
                  "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0 [stack]\n";
    static const enum area_kind kinds[] = {AREA_STATIC,    AREA_STATIC,       AREA_ALLOCATOR,
                                           AREA_ALLOCATOR, AREA_THREAD_STACK, AREA_SHARED,
                                           AREA_OTHER,     AREA_MAIN_STACK};
    FILE *maps = fmemopen(text, strlen(text), "r");
    struct areas areas;

    areas_read(maps, &(struct proc_origin){.heap_start = 0x800000}, &areas);
    assert_int_equal(areas.count, ARRAY_LENGTH(kinds));
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        assert_int_equal(areas.items[i].kind, kinds[i]);
    assert_string_equal(areas_find(&areas, 0x7fffff)->path, "/home/a b/app");
    areas_clear(&areas);
    fclose(maps);
}

TEST(an_array_that_was_seen_untouched_is_not_blamed_for_what_came_later)
{
    struct page_scan look = {.own = 40 * MIB,
                             .in_sites = 40 * MIB,
                             .site_count = 2,
                             .sites = {{1, 500 * MIB, 4 * KIB}, {2, 40 * MIB, 40 * MIB - 4 * KIB}}};
    struct claim claims[] = {{1, false, 0, 500 * MIB, 1}, {2, false, 0, 70 * MIB, 70}};
    struct parts parts;

    reconcile(claims, 2, &look, 100 * MIB, true, &parts);
    assert_int_equal(claims[0].resident, 4 * KIB);
    assert_near(claims[0].high, 60 * MIB, 8 * KIB);
    assert_int_equal(claims[1].resident, 70 * MIB);
    assert_near(parts.heap, 70 * MIB, 8 * KIB); /* the other 30 MiB stay unexplained */
}

TEST(with_no_look_a_vast_request_gets_only_what_is_left)
{
    struct claim claims[] = {
        {1, false, 0, 4 * GIB, 1}, {2, false, 0, 90 * MIB, 1}, {3, false, 8 * MIB, 0, 0}};
    struct parts parts;

    reconcile(claims, 3, &(struct page_scan){0}, 100 * MIB, true, &parts);
    assert_int_equal(claims[0].resident, 2 * MIB);
    assert_int_equal(claims[1].resident, 90 * MIB);
    assert_int_equal(claims[1].low, 0);
    assert_int_equal(claims[2].low, 8 * MIB);
}

TEST(whatever_the_input_ranges_hold_their_estimate_and_parts_fit)
{
    unsigned seed = 1;

    for (int round = 0; round < 5000; round++) {
        struct page_scan look = {.site_count = 3};
        struct claim claims[4];
        struct parts parts;
        uint64_t sum = 0;

        for (uint32_t i = 0; i < ARRAY_LENGTH(claims); i++) {
            claims[i] = (struct claim){i, i % 2, rand_r(&seed) % 20 * MIB,
                                       rand_r(&seed) % 200 * MIB, rand_r(&seed) % 20};
            look.sites[i] = (struct scanned_site){i, (1 + rand_r(&seed) % 200) * MIB, 0};
            look.sites[i].resident = (uint64_t)rand_r(&seed) % look.sites[i].live;
            look.in_sites += look.sites[i].resident;
        }
        look.stacks = rand_r(&seed) % 100 * MIB;
        look.own = look.in_sites + look.stacks;

        uint64_t held = rand_r(&seed) % 900 * MIB;
        reconcile(claims, ARRAY_LENGTH(claims), &look, held, true, &parts);
        for (size_t i = 0; i < ARRAY_LENGTH(claims); i++) {
            assert_in_range(claims[i].resident, claims[i].low, claims[i].high);
            assert_true(claims[i].high <= claims[i].small + claims[i].large);
            sum += claims[i].resident;
        }
        assert_true(sum <= held && parts.heap + parts.mappings + parts.stacks <= held);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_of_pages_are_measured_exactly_in_a_range_of_any_size),
        cmocka_unit_test(scattered_pages_are_estimated),
        cmocka_unit_test(pages_that_a_new_child_shares_are_still_its_parents),
        cmocka_unit_test(mappings_are_told_apart),
        cmocka_unit_test(an_array_that_was_seen_untouched_is_not_blamed_for_what_came_later),
        cmocka_unit_test(with_no_look_a_vast_request_gets_only_what_is_left),
        cmocka_unit_test(whatever_the_input_ranges_hold_their_estimate_and_parts_fit)};

    return cmocka_run_group_tests_name("residency", tests, NULL, NULL);
}
