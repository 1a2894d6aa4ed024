/* Threads that end in every way. Those whose stacks should be listed at exit print them. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "program.h"

static sem_t printed;

static void *nothing(void *result)
{
    return result;
}

static void *exiting(void *result)
{
    pthread_exit(result);
}

static void *waiting(void *result)
{
    while (pause())
        continue;
    return result;
}

static void *detaching_itself(void *result)
{
    CHECK(pthread_detach(pthread_self()) == 0);
    return result;
}

static void *print_stack(void *stays)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;

    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstack(&attributes, &low, &size);
    printf("[%zu, %zu]\n", (size_t)low, size);
    sem_post(&printed);
    return stays ? waiting(NULL) : NULL;
}

static void wait_for_threads(int count)
{
    for (int running = 0; running != count;) {
        FILE *status = fopen("/proc/self/status", "r");
        char line[256];

        while (fgets(line, sizeof line, status))
            if (strncmp(line, "Threads:", 8) == 0)
                running = (int)strtol(line + 8, NULL, 10);
        fclose(status);
    }
}

static FRAME pthread_t start(void *(*routine)(void *), void *argument, size_t size, int state)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_attr_setdetachstate(&attributes, state);
    CHECK(pthread_create(&thread, &attributes, routine, argument) == 0); /* site: start */
    return thread;
}

static pthread_t joinable(void *(*routine)(void *))
{
    return start(routine, NULL, MIB, PTHREAD_CREATE_JOINABLE);
}

/* Running, running detached, ended but not joined, in a larger stack from glibc's cache, with the
 * default size, and in memory of the program's own. */
static void held(void)
{
    char *own = (char *)syscall(SYS_mmap, NULL, MIB, (long)(PROT_READ | PROT_WRITE),
                                (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&printed, 0, 0);
    CHECK(pthread_tryjoin_np(start(print_stack, own, MIB, PTHREAD_CREATE_JOINABLE), NULL) == EBUSY);
    start(print_stack, own, MIB / 4, PTHREAD_CREATE_DETACHED);
    joinable(print_stack);
    pthread_join(start(nothing, NULL, 3 * MIB, PTHREAD_CREATE_JOINABLE), NULL);
    start(print_stack, own, 2 * MIB, PTHREAD_CREATE_JOINABLE);
    CHECK(pthread_create(&thread, NULL, print_stack, own) == 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, own + PAGE, MIB - PAGE);
    CHECK(pthread_create(&thread, &attributes, print_stack, own) == 0); /* site: own-stack */
    for (int i = 0; i < 6; i++)
        sem_wait(&printed);
    wait_for_threads(6);
}

/* Each size is too large for the stacks before it, so that in the last round no thread takes over
 * another's stack and hides that it was still listed. */
static void give_back_in_every_way(size_t size, size_t step)
{
    const int state = PTHREAD_CREATE_JOINABLE;
    struct timespec deadline = {.tv_sec = time(NULL) + 600};
    pthread_t thread = start(waiting, NULL, size, state);

    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(pthread_join(start(exiting, NULL, size + step, state), NULL) == 0);
    CHECK(pthread_timedjoin_np(start(nothing, NULL, size + 2 * step, state), NULL, &deadline) == 0);
    for (thread = start(nothing, NULL, size + 3 * step, state); pthread_tryjoin_np(thread, NULL);)
        sched_yield();
    CHECK(pthread_detach(start(nothing, NULL, size + 4 * step, state)) == 0);
    start(detaching_itself, NULL, size + 5 * step, state);
    start(exiting, NULL, size + 6 * step, PTHREAD_CREATE_DETACHED);
}

static void *churn(void *unused)
{
    for (int round = 0; round < 100; round++)
        give_back_in_every_way(MIB / 8, 0);
    return unused;
}

static void given_back(void)
{
    pthread_t other = start(churn, NULL, MIB / 8, PTHREAD_CREATE_JOINABLE);

    churn(NULL);
    pthread_join(other, NULL);
    give_back_in_every_way(MIB / 4, 4 * PAGE);

    pthread_t ended = joinable(nothing);
    wait_for_threads(1);
    CHECK(pthread_detach(ended) == 0);
}

static void joined_unseen(void)
{
    char *own = (char *)syscall(SYS_mmap, NULL, 8 * MIB, (long)(PROT_READ | PROT_WRITE),
                                (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    int (*join)(pthread_t, void **) = dlsym(dlopen("libpthread.so.0", RTLD_NOW), "pthread_join");
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, own, 8 * MIB);
    CHECK(pthread_create(&thread, &attributes, nothing, NULL) == 0 && join(thread, NULL) == 0);
    CHECK(mmap(own, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == own);
}

static void never_joined(void)
{
    pthread_t thread;

    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&thread, NULL, waiting, NULL) == 0); /* site: few */
    for (int i = 0; i < 20000; i++) {
        start(nothing, NULL, MIB / 4, PTHREAD_CREATE_JOINABLE);
        keep(malloc(1000)); /* site: beside-threads */
        if (i % 256 == 0)
            wait_for_threads(4);
    }
}

static void *print_depth(void *unused)
{
    void *frames[16];

    printf("%d frames\n", backtrace(frames, LENGTH(frames)));
    return unused;
}

/* A thread that allocated would get an arena. */
static void traces(void)
{
    char *text;
    size_t size;
    FILE *arenas = open_memstream(&text, &size);

    pthread_join(joinable(nothing), NULL);
    malloc_info(0, arenas);
    fclose(arenas);
    puts(strstr(text, "<heap nr=\"1\">") ? "a second arena" : "one arena");
    pthread_join(joinable(print_depth), NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"held", held},
                                                {"given-back", given_back},
                                                {"joined-unseen", joined_unseen},
                                                {"never-joined", never_joined},
                                                {"traces", traces}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}
