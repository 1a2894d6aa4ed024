/* Loops whose large blocks are all samples, and mostly come back at the same address. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "program.h"

enum { ROUNDS = 200000, SIZE = 100000, THREADS = 4 };

static FRAME void *take(size_t size)
{
    return keep(malloc(size));
}

/* These two have frames alike, so their calls of take differ only in a return address. */
static FRAME void *first(size_t size)
{
    return keep(take(size)); /* site: first */
}

static FRAME void *second(size_t size)
{
    return keep(take(size)); /* site: second */
}

/* The second has three calls for each of the first, and holds a block at the kill. */
static void killed(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *block = round % 4 ? second(SIZE + (size_t)round % 2 * 2000) : first(SIZE);

        if (round == ROUNDS - 1)
            raise(SIGKILL);
        free(block);
    }
}

static void leaking(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *block = first(SIZE);

        if (round % 1000)
            free(block);
    }
}

static void growing(void)
{
    void *buffer = NULL;

    for (size_t round = 1; round <= ROUNDS; round++)
        buffer = keep(realloc(buffer, SIZE + 16 * round));
    CHECK(!keep(realloc(buffer, (size_t)1 << 60)));
}

/* Now and then a block goes to whichever thread comes next, which frees or resizes it. */
static void *trade(void *unused)
{
    static void *traded;

    for (int round = 0; round < ROUNDS; round++) {
        void *block = first(SIZE);

        if (round % 64 == 0)
            block = __atomic_exchange_n(&traded, block, __ATOMIC_ACQ_REL);
        if (round % 128 == 0)
            block = realloc(block, 2 * SIZE);
        free(block);
    }
    return unused;
}

static void trading(void)
{
    pthread_t threads[THREADS];

    for (int generation = 0; generation < 2; generation++) {
        for (int i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, trade, NULL) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

static void map_briefly(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a system call */
    munmap(mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), SIZE);
}

/* A handler's mmap may come at any instruction of the loop's. */
static void interrupted(void)
{
    signal(SIGALRM, map_briefly);
    ualarm(100, 100);
    for (int round = 0; round < 50 * ROUNDS; round++)
        free(first(SIZE));
    ualarm(0, 0);
    second(SIZE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"killed", killed},
                                                {"leaking", leaking},
                                                {"growing", growing},
                                                {"trading", trading},
                                                {"interrupted", interrupted}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
