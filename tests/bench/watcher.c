/* watcher fill|pause: programs whose own clocks measure the watcher.
 *   fill    touches 1 GiB a second, up to 3.5 GiB
 *   pause   allocates and maps without rest until "go" appears, and prints its longest stall in us
 */
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

#include "../programs/program.h"

static uint64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void fill(void)
{
    uint64_t started = now_us();

    for (uint64_t mib = 1; mib <= 3584; mib++) {
        touch(malloc(MIB), MIB);
        while (now_us() < started + mib * 1000000 / 1024)
            ;
    }
}

/* Time that it spent ready to run, but without a CPU: on a machine with few, that is not the
 * dump's. */
static uint64_t waited_us(FILE *statistics)
{
    char line[128] = "";

    CHECK(pread(fileno(statistics), line, sizeof line - 1, 0) > 0);
    return strtoull(strchr(line, ' '), NULL, 10) / 1000;
}

static void pause_(void)
{
    FILE *statistics = fopen("/proc/self/schedstat", "r");
    uint64_t longest = 0;

    for (int i = 0; i < 2048; i++)
        touch(malloc(MIB), MIB);
    fclose(fopen("ready", "w"));
    for (uint64_t before = now_us() - waited_us(statistics); access("go", F_OK) != 0;) {
        munmap(
            touch(mmap(NULL, 16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  PAGE),
            16 * PAGE);
        free(keep(malloc(MIB / 16)));

        uint64_t waited = waited_us(statistics);
        uint64_t after = now_us() - waited;
        if (waited != waited_us(statistics))
            continue;
        longest = after > before + longest ? after - before : longest;
        before = after;
    }
    printf("%lu\n", (unsigned long)longest);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"fill", fill}, {"pause", pause_}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
