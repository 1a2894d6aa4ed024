/* curable SCENARIO [SETTING]: outgrows a limit of 64 MiB in a way that has a remedy. The setting
 * applies that remedy: it is a count, or 1 for a change to the code. */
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

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"leak", leak},       {"unjoined", unjoined}, {"threads", threads},  {"arenas", arenas},
        {"workers", workers}, {"copies", copies},     {"segments", segments}};

    setting = argument(argc, argv, 2, 0);
    return play(argc, argv, scenarios, LENGTH(scenarios));
}
