/* causes SCENARIO LIMIT: outgrows a limit of that many MiB in one way, or, for the scenarios
 * that begin with "calm", must raise no alarm under it. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "program.h"

void *freelist_take(size_t size);

static size_t limit;

static size_t percent(size_t share)
{
    return limit / 100 * share;
}

/* So that filling the limit takes a few seconds, whatever its size. */
static size_t ms_per_mib(void)
{
    return 2500 * MIB / limit + 1;
}

static FRAME void *load_table(size_t size)
{
    return touch(malloc(size), size); /* site: table */
}

static FRAME void leak(size_t size)
{
    touch(malloc(size), size); /* site: leak */
}

static void leak_until_killed(size_t block)
{
    for (size_t bytes = 0, paced = 0; bytes < 2 * limit; bytes += block) {
        leak(block);
        for (; paced + MIB <= bytes; paced += MIB)
            pause_ms(2 * ms_per_mib());
    }
}

static void growth(void)
{
    load_table(percent(60));
    leak_until_killed(1024 << 10);
}

static void growth_small(void)
{
    load_table(percent(50));
    leak_until_killed(100);
}

static void growth_beside_untouched(void)
{
    keep(calloc(4, limit)); /* site: untouched */
    load_table(percent(30));
    leak_until_killed(256 << 10);
}

static void growth_library(void)
{
    size_t size = 32 << 10;

    load_table(percent(50));
    for (size_t bytes = size; bytes < 2 * limit; bytes += size) {
        keep(freelist_take(size)); /* site: caller */
        pause_ms(bytes % MIB < size ? 2 * ms_per_mib() : 0);
    }
}

static void growth_buffer(void)
{
    size_t capacity = PAGE;
    char *buffer = NULL;

    for (size_t used = 0; used < 2 * limit; used += PAGE) {
        if (used == 0 || used == capacity)
            buffer = keep(realloc(buffer, capacity *= 2)); /* site: buffer */
        touch(buffer + used, PAGE);
        pause_ms(used % MIB ? 0 : ms_per_mib());
    }
    free(buffer);
}

static FRAME void *new_field(size_t size)
{
    return keep(malloc(size)); /* site: field */
}

static void too_small(void)
{
    size_t count = 10;
    size_t size = percent(130) / count;

    for (size_t i = 0; i < count; i++)
        touch_slowly(new_field(size), size, ms_per_mib());
}

static void too_small_upfront(void)
{
    size_t count = 10;
    size_t size = percent(160) / count;
    void *fields[16];

    for (size_t i = 0; i < count; i++)
        fields[i] = new_field(size);
    for (size_t i = 0; i < count; i++)
        touch_slowly(fields[i], size, ms_per_mib());
}

static size_t rank_count(void)
{
    const char *text = getenv("SLURM_NTASKS");

    return text ? strtoul(text, NULL, 10) : 1;
}

static bool exists(const char *pattern)
{
    glob_t found;
    bool matches = glob(pattern, 0, NULL, &found) == 0;

    globfree(&found);
    return matches;
}

/* The other ranks keep their memory until the outlier has finished, or its death is on record. */
static void imbalance(void)
{
    size_t outlier = 3 % rank_count();
    char finished[64];
    char record[64];

    snprintf(finished, sizeof finished, "finished-%s", getenv("SLURM_JOB_ID"));
    snprintf(record, sizeof record, "malt-dump-%s/node-*", getenv("SLURM_JOB_ID"));
    load_table(percent(40) / rank_count());
    if ((size_t)rank() == outlier) {
        size_t size = getenv("BALANCED") ? PAGE : percent(80);

        touch_slowly(new_field(size), size, ms_per_mib());
        CHECK(creat(finished, 0600) >= 0);
    }
    while (!exists(finished) && !exists(record))
        pause_ms(100);
}

static void replicated(void)
{
    size_t size = percent(160) / rank_count();

    touch_slowly(new_field(size), size, ms_per_mib() * rank_count());
    pause_ms(2000);
}

static FRAME void burst(size_t size)
{
    touch(malloc(size), size); /* site: burst */
}

static void spike(void)
{

    load_table(percent(60));
    /* A burst is short beside the calm before it, however slow the machine is. */
    pause_ms(3000 + 5 * (size_t)clock() / (CLOCKS_PER_SEC / 1000));
    burst(percent(80));
}

static void write_file(const char *path, size_t size, size_t pace)
{
    static char chunk[MIB];
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    for (size_t bytes = 0; bytes < size; bytes += MIB) {
        CHECK(write(fd, chunk, MIB) == MIB);
        pause_ms(pace);
    }
    close(fd);
}

static void shared_segment(void)
{
    int fd = memfd_create("lookup-table", 0);

    load_table(percent(10));
    CHECK(ftruncate(fd, (off_t)(2 * limit)) == 0);
    touch_slowly(mmap(NULL, 2 * limit, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 2 * limit,
                 ms_per_mib());
}

static void wait_for_children(void)
{
    while (wait(NULL) > 0)
        ;
}

static void fork_copy(void)
{
    size_t workers = 3;
    size_t size = percent(45);
    void *table = load_table(size);

    for (size_t i = 0; i < workers; i++) {
        if (fork() == 0) {
            touch_slowly(table, size, 2 * workers * ms_per_mib());
            pause_ms(1000);
            _exit(0);
        }
    }
    wait_for_children();
}

static void pool(void)
{
    size_t workers = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    const char *chosen = getenv("WORKERS");

    for (size_t i = 0; i < (chosen ? strtoul(chosen, NULL, 10) : workers); i++) {
        if (fork() == 0) {
            touch_slowly(new_field(percent(150) / workers), percent(150) / workers,
                         workers * ms_per_mib());
            pause_ms(1000);
            _exit(0);
        }
    }
    wait_for_children();
}

static void retention(void)
{
    size_t size = 40 << 10;
    size_t count = percent(65) / size;
    void **blocks = calloc(count, sizeof *blocks);

    CHECK(blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = touch(malloc(size), size);
    for (size_t i = 0; i + 1 < count; i++)
        if (i % 32)
            free(blocks[i]);
    touch_slowly(new_field(percent(60)), percent(60), 2 * ms_per_mib());
    free(blocks);
}

static void *use_stack(void *size)
{
    char local[*(size_t *)size];

    touch(local, sizeof local);
    pause();
    return NULL;
}

static void thread_stacks(void)
{
    static size_t size;
    pthread_attr_t attributes;
    pthread_t thread;

    size = 1024 << 10;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * MIB - PAGE); /* too small for a huge page */
    for (size_t bytes = 0; bytes < 2 * limit; bytes += size) {
        CHECK(pthread_create(&thread, &attributes, use_stack, &size) == 0);
        pause_ms(ms_per_mib());
    }
}

static void huge_pages(void)
{
    size_t size = 4 * limit;
    char *sparse = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(sparse != MAP_FAILED && madvise(sparse, size, MADV_HUGEPAGE) == 0);
    for (size_t at = 0; at < size; at += 2 * MIB) {
        touch(sparse + at, 1);
        pause_ms(2 * ms_per_mib());
    }
    /* Where a huge page no longer fits the kernel gives a small one, and that may not be fatal. */
    for (size_t at = 0; at < size; at += 2 * MIB)
        touch(sparse + at, 64 << 10);
}

/* Reads five times the limit from a file of the test's, named "input". */
static void calm_stream(void)
{
    static char chunk[MIB];
    int fd = open("input", O_RDONLY);

    for (size_t bytes = 0; bytes < 5 * limit; bytes += MIB)
        CHECK(read(fd, chunk, MIB) == MIB);
}

static void calm_untouched(void)
{
    CHECK(keep(calloc(5, limit)));
    pause_ms(1500);
}

static void calm_idle_children(void)
{
    load_table(percent(45));
    for (int i = 0; i < 6; i++) {
        if (fork() == 0) {
            pause_ms(2000);
            _exit(0);
        }
    }
    wait_for_children();
}

static void calm_handled(void)
{
    CHECK(!keep(malloc((size_t)1 << 50)));
}

/* Slurm 22.05 hangs, with or without malt-dump, if the kill frees too little for slurmstepd to go
 * on with. So the program has a MiB of its own to give back. */
static void shared_file(void)
{
    static volatile char own[1 << 20];

    for (size_t i = 0; i < sizeof own; i += 4096)
        own[i] = 1;

    write_file("/dev/shm/scratch.dat", 2 * limit, ms_per_mib());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"growth", growth},
        {"growth-small", growth_small},
        {"growth-beside-untouched", growth_beside_untouched},
        {"growth-library", growth_library},
        {"growth-buffer", growth_buffer},
        {"too-small", too_small},
        {"too-small-upfront", too_small_upfront},
        {"imbalance", imbalance},
        {"replicated", replicated},
        {"spike", spike},
        {"shared-file", shared_file},
        {"shared-segment", shared_segment},
        {"fork-copy", fork_copy},
        {"pool", pool},
        {"retention", retention},
        {"thread-stacks", thread_stacks},
        {"huge-pages", huge_pages},
        {"calm-stream", calm_stream},
        {"calm-untouched", calm_untouched},
        {"calm-idle-children", calm_idle_children},
        {"calm-handled", calm_handled}};

    limit = argument(argc, argv, 2, 100) * MIB;

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
