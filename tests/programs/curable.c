/* curable SCENARIO [SETTING]: outgrows a limit of 64 MiB, or is refused memory, in a way that has a
 * remedy. The setting applies that remedy: it is a count or a size, or 1 for a change to the code.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "program.h"

static size_t setting;

static void leak(void)
{
    for (int step = 0; step < 100; step++) {
        void *block = touch(malloc(MIB), MIB);

        pause_ms(10);
        if (setting)
            free(block);
    }
}

static void *use_stack(void *barrier)
{
    char local[MIB];

    touch(local, sizeof local);
    pthread_barrier_wait(barrier);
    return NULL;
}

static pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * MIB - PAGE); /* too small for a huge page */
    CHECK(pthread_create(&thread, &attributes, routine, argument) == 0); /* site: thread */
    pause_ms(10);
    return thread;
}

/* When a thread ends glibc drops most of its stack, but not the thread's own variables there. */
static void *serve(void *unused)
{
    static __thread char reply[MIB / 2];

    touch(reply, sizeof reply);
    return unused;
}

static void unjoined(void)
{
    for (int request = 0; request < 200; request++) {
        pthread_t thread = start_thread(serve, NULL);

        if (setting)
            pthread_join(thread, NULL);
    }
}

static void threads(void)
{
    size_t count = setting ? setting : 100;
    static pthread_barrier_t all_started;

    pthread_barrier_init(&all_started, NULL, count + 1);
    for (size_t i = 0; i < count; i++)
        start_thread(use_stack, &all_started);
    pthread_barrier_wait(&all_started);
}

static void *use_arena(void *turn_over)
{
    void *blocks[320];

    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = touch(malloc(32 << 10), 32 << 10);
    for (size_t i = 0; i + 1 < LENGTH(blocks); i++)
        free(blocks[i]);
    sem_post(turn_over);
    pause();
    return NULL;
}

static void arenas(void)
{
    static sem_t turn_over;

    sem_init(&turn_over, 0, 0);
    for (int i = 0; i < 12; i++) {
        start_thread(use_arena, &turn_over);
        sem_wait(&turn_over);
        pause_ms(100);
    }
}

/* Each worker fills a table of its own or, with `inherited`, writes to its parent's. */
static void run_workers(size_t count, char *inherited)
{
    int gate[2];
    int ready[2];
    int status;
    char byte;

    CHECK(pipe(gate) == 0 && pipe(ready) == 0);
    for (size_t i = 0; i < count; i++) {
        if (fork() == 0) {
            close(gate[1]);
            touch_slowly(inherited ? inherited : malloc(12 * MIB), 12 * MIB, 15);
            close(ready[1]);
            _exit(read(gate[0], &byte, 1) != 0);
        }
        pause_ms(250);
    }
    close(ready[1]);
    CHECK(read(ready[0], &byte, 1) == 0); /* until each is full, or dead */
    close(gate[1]);
    while (wait(&status) > 0)
        CHECK(status == 0);
}

static void workers(void)
{
    run_workers(setting ? setting : 8, NULL);
}

static void copies(void)
{
    run_workers(setting ? setting : 8, touch(malloc(12 * MIB), 12 * MIB));
}

static void segments(void)
{
    for (size_t i = 0; i < (setting ? setting : 12); i++) {
        int fd = memfd_create("batch", 0);

        CHECK(ftruncate(fd, 8 * MIB) == 0);
        void *batch =
            mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0); /* site: batch */

        touch_slowly(batch, 8 * MIB, 15);
        munmap(batch, 8 * MIB);
    }
}

static void *use_large_local(void *barrier)
{
    char local[(setting ? setting : 40) * MIB];

    touch_slowly(local, sizeof local, 30);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* Two threads, whose stacks are as large as ulimit -s. */
static void locals(void)
{
    static pthread_barrier_t all_full;
    pthread_t thread;

    pthread_barrier_init(&all_full, NULL, 3);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&thread, NULL, use_large_local, &all_full) == 0);
    pthread_barrier_wait(&all_full);
}

/* Frees its blocks, and then needs as much again from the kernel. */
static void two_phases(void)
{
    static void *blocks[160];
    size_t size = 40 * MIB / LENGTH(blocks);

    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = touch(malloc(size), size);
    for (size_t i = 0; i + 1 < LENGTH(blocks); i++)
        free(blocks[i]);
    touch_slowly(mmap(NULL, 36 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                 36 * MIB, 40);
}

/* 4,000 pages, each in a mapping of its own or, with the setting, all in one. */
static void mappings(void)
{
    size_t count = setting ? 1 : 4000;

    /* Neighbours that differ in protection are not merged. */
    for (size_t i = 0; i < count; i++)
        if (mmap(NULL, 4000 / count * PAGE, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            exit(3);
}

static void idle_threads(void)
{
    pthread_t thread;

    for (size_t i = 0; i < (setting ? setting : 200); i++)
        if (pthread_create(&thread, NULL, idle, NULL) != 0)
            exit(3);
}

/* Requests the setting's MiB. With none, an int has overflowed. */
static void request(void)
{
    volatile int overflowed = -8;

    if (!keep(malloc(setting ? setting * MIB : (size_t)overflowed)))
        exit(3);
}

/* Locks two pages, of which the second is mapped only with the setting. */
static void lock_range(void)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    keep(malloc(8 * MIB));
    CHECK(setting || munmap(pages + PAGE, PAGE) == 0);
    if (mlock(pages, 2 * PAGE) < 0)
        exit(3);
}

/* Writes 160 MiB to its standard output and, with the setting, waits for each 8 to be stored. */
static void output(void)
{
    static char chunk[MIB];

    for (int i = 1; i <= 160; i++) {
        CHECK(write(STDOUT_FILENO, chunk, MIB) == MIB);
        CHECK(!setting || i % 8 || fsync(STDOUT_FILENO) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"leak", leak},
                                                {"unjoined", unjoined},
                                                {"threads", threads},
                                                {"arenas", arenas},
                                                {"workers", workers},
                                                {"copies", copies},
                                                {"segments", segments},
                                                {"locals", locals},
                                                {"two-phases", two_phases},
                                                {"mappings", mappings},
                                                {"idle-threads", idle_threads},
                                                {"request", request},
                                                {"lock-range", lock_range},
                                                {"output", output}};

    setting = argument(argc, argv, 2, 0);
    return play(argc, argv, scenarios, LENGTH(scenarios));
}
