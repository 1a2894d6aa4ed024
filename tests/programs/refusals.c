/* refusals SCENARIO: is refused memory, or dies of something else. The test sets the limits. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "program.h"

static void large(void)
{
    char *field = keep(malloc(600 * MIB)); /* site: large */

    *(volatile char *)field = 1; /* NOLINT: the crash that follows a failed malloc */
}

static void small(void)
{
    for (size_t count = 1; keep(malloc(200)); count++) /* site: small */
        pause_ms(count % 20000 ? 0 : 10);
    exit(3);
}

static void own_limit(void)
{
    keep(malloc(4 * MIB));
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){200 * MIB, 200 * MIB}) == 0);
    small();
}

static void beyond_the_node(void)
{
    if (!keep(malloc((size_t)1 << 45))) /* site: beyond */
        exit(3);
}

static void threads(void)
{
    pthread_t thread;

    while (pthread_create(&thread, NULL, idle, NULL) == 0) /* site: threads */
        ;
    exit(3);
}

static void map_count(void)
{
    /* Neighbours that differ in protection are not merged. */
    for (int i = 0;; i++) {
        int access = i % 2 ? PROT_READ : PROT_READ | PROT_WRITE;
        void *page = mmap(NULL, PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* site: maps */

        if (page == MAP_FAILED)
            exit(3);
    }
}

static void bad_size(void)
{
    volatile int count = -5;

    if (!keep(malloc(count * sizeof(double)))) /* site: negative */
        abort();
}

static void lock(void)
{
    if (mlock(touch(malloc(MIB), MIB), MIB) < 0) /* site: lock */
        exit(3);
}

/* Stands in for a driver that refuses to pin more, which no call that the agent sees would show. */
static void lock_all_allowed(void)
{
    struct rlimit allowed;

    getrlimit(RLIMIT_MEMLOCK, &allowed);
    CHECK(mlock(touch(aligned_alloc(PAGE, MIB), MIB), allowed.rlim_cur) == 0);
    exit(3);
}

static FRAME size_t descend(size_t depth)
{
    char local[2048];

    touch(local, sizeof local);
    return depth ? descend(depth - 1) + (size_t)local[0] : 0;
}

static void recursion(void)
{
    descend(100000000);
}

static void *descend_in_thread(void *depth)
{
    descend((size_t)depth);
    return NULL;
}

static void in_thread(size_t depth)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 4 * MIB);
    CHECK(pthread_create(&thread, &attributes, descend_in_thread, (void *)depth) == 0);
    pthread_join(thread, NULL);
}

static void recursion_in_thread(void)
{
    in_thread(100000000);
}

/* 3 MiB of a 4 MiB stack, for a moment. */
static void deep_thread(void)
{
    in_thread(1500);
}

static void deep_main(void)
{
    descend(1500);
}

static void say_and_exit(int number)
{
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
    _exit(number);
}

static void null_pointer(void)
{
    keep(malloc(20 * MIB));
    *(volatile char *)keep(NULL) = 1; /* NOLINT: a crash that has nothing to do with memory */
}

static void null_pointer_handled(void)
{
    signal(SIGSEGV, say_and_exit);
    null_pointer();
}

static void recursion_handled(void)
{
    static char stack[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = say_and_exit, .sa_flags = SA_ONSTACK},
              NULL);
    recursion();
}

static void recursion_after_signal_stack(void)
{
    static char stack[1 << 16];
    stack_t before;

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &before);
    sigaltstack(&before, NULL);
    recursion();
}

/* As gfortran's runtime does for a backtrace, until that is refused too. */
static void reports_at_length(void)
{
    CHECK(!keep(malloc(600 * MIB))); /* site: before-report */
    while (mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED)
        ;
    exit(1);
}

/* As an interpreter with a large heap does. */
static void clears_up_slowly(void)
{
    static void *blocks[1000];
    size_t count = 0;

    while ((blocks[count] = malloc(8 * MIB))) /* site: cleared */
        CHECK(++count < LENGTH(blocks));
    for (size_t i = 0; i < count; i++) {
        free(blocks[i]);
        pause_ms(6000 / count);
    }
    exit(1);
}

static void recovers_then_fails(void)
{
    CHECK(!keep(malloc((size_t)1 << 50)));
    touch(malloc(40 * MIB), MIB);
    exit(3);
}

static void falls_back_then_fails(void)
{
    CHECK(!keep(malloc((size_t)1 << 50)));
    touch(malloc(MIB), MIB);
    exit(2);
}

static void lock_then_fail(void)
{
    lock();
    exit(2);
}

static FRAME void open_reservation(void)
{
    char *reserved = mmap(NULL, 1000 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(reserved != MAP_FAILED);
    if (mprotect(reserved, 600 * MIB, PROT_READ | PROT_WRITE) < 0) /* site: mprotect */
        exit(3);
}

static void protect_hole(void)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(munmap(pages + PAGE, PAGE) == 0 && mprotect(pages, 3 * PAGE, PROT_NONE) < 0);
    exit(2);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"large", large},
        {"small", small},
        {"own-limit", own_limit},
        {"beyond-the-node", beyond_the_node},
        {"open-reservation", open_reservation},
        {"protect-hole", protect_hole},
        {"threads", threads},
        {"map-count", map_count},
        {"bad-size", bad_size},
        {"lock", lock},
        {"lock-all-allowed", lock_all_allowed},
        {"recursion", recursion},
        {"recursion-in-thread", recursion_in_thread},
        {"deep-thread", deep_thread},
        {"deep-main", deep_main},
        {"null-pointer", null_pointer},
        {"null-pointer-handled", null_pointer_handled},
        {"recursion-handled", recursion_handled},
        {"recursion-after-signal-stack", recursion_after_signal_stack},
        {"reports-at-length", reports_at_length},
        {"clears-up-slowly", clears_up_slowly},
        {"recovers-then-fails", recovers_then_fails},
        {"falls-back-then-fails", falls_back_then_fails},
        {"lock-then-fail", lock_then_fail}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
