/* Shared files, and address space that is reserved and opened later. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "program.h"

enum { RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static int sized(int fd, size_t size)
{
    CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    return fd;
}

static int printed(int fd)
{
    struct stat file;

    CHECK(fstat(fd, &file) == 0);
    printf("\"%zu:%zu\"\n", (size_t)file.st_dev, (size_t)file.st_ino);
    return fd;
}

static int memory_file(size_t size)
{
    return sized(memfd_create("mapper", 0), size);
}

/* Prints the files that should be listed. */
static void segments(void)
{
    int first = printed(memory_file(MIB));
    int unlinked = printed(sized(open("/dev/shm", O_TMPFILE | O_RDWR, 0600), MIB));
    void *mapped = mmap(NULL, MIB, RW, MAP_SHARED, first, 0); /* site: first-mapping */

    CHECK(munmap(mapped, MIB) == 0 && mmap(NULL, MIB, RW, MAP_SHARED, first, 0) != MAP_FAILED);
    keep(mmap(NULL, MIB, RW, MAP_SHARED | MAP_POPULATE, unlinked, 0)); /* site: populated */
    CHECK(mmap(NULL, MIB, PROT_READ, MAP_SHARED, memory_file(MIB), 0) != MAP_FAILED);
    CHECK(mmap(NULL, MIB, RW, MAP_PRIVATE, memory_file(MIB), 0) != MAP_FAILED);
    CHECK(mmap(NULL, MIB, RW, MAP_SHARED, memory_file(MIB), 1) == MAP_FAILED);
    CHECK(mmap(NULL, MIB, RW, MAP_SHARED, open("/dev/zero", O_RDWR), 0) != MAP_FAILED);
}

static void many_segments(void)
{
    for (int i = 0; i < 5000; i++) {
        int fd = printed(memory_file(PAGE));

        munmap(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0), PAGE); /* site: many */
        close(fd);
    }
}

static char *reserve(size_t size)
{
    char *base = mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);

    CHECK(base != MAP_FAILED);
    return base;
}

static void reservations(void)
{
    char *base = reserve(1024 * MIB);

    CHECK(mprotect(base + 8 * MIB, 16 * MIB, RW) == 0); /* site: opened */
    for (int i = 0; i < 10; i++)
        CHECK(mprotect(base + 8 * MIB, 16 * MIB, i % 2 ? RW : PROT_READ) == 0);
    CHECK(mprotect(base, 32 * MIB, RW) == 0); /* site: widened */
    CHECK(mprotect(base + 20 * MIB, 6 * MIB, PROT_NONE) == 0);
    CHECK(mprotect(base + 22 * MIB, 2 * MIB, RW) == 0); /* site: reopened */

    char *file = base + 100 * MIB;
    CHECK(mmap(file, 8 * MIB, PROT_NONE, MAP_PRIVATE | MAP_FIXED, memory_file(8 * MIB), 0) == file);
    CHECK(mprotect(file, 12 * MIB, RW) == 0); /* site: beside-file */

    char *fixed = base + 200 * MIB;
    keep(mmap(fixed, 8 * MIB, RW, ANONYMOUS | MAP_FIXED, -1, 0)); /* site: fixed */
    CHECK(mprotect(fixed + MIB, PAGE, PROT_NONE) == 0 && mprotect(fixed, 8 * MIB, RW) == 0);

    char *gone = base + 300 * MIB;
    CHECK(mprotect(gone, 8 * MIB, RW) == 0 && munmap(gone, 12 * MIB) == 0);
    CHECK(mprotect(gone, 8 * MIB, RW) < 0);
    CHECK(mprotect(gone + 16 * MIB, 8 * MIB, RW) == 0);
    keep(mmap(gone + 16 * MIB, 8 * MIB, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0));
}

/* Steps far below the interval, of which half are closed and opened again. */
static void small_steps(void)
{
    char *base = reserve(1024 * MIB);

    for (size_t at = 0; at < 400 * MIB; at += 2 * PAGE) {
        CHECK(mprotect(base + at, 2 * PAGE, RW) == 0);
        CHECK(mprotect(base + at, PAGE, PROT_NONE) == 0 && mprotect(base + at, PAGE, RW) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"segments", segments},
                                                {"many-segments", many_segments},
                                                {"reservations", reservations},
                                                {"small-steps", small_steps}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
