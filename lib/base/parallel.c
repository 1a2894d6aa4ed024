#include "lib/base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "lib/base/number.h"

enum { MAX_THREADS = 8, ITEMS_PER_THREAD = 16 };

struct work {
    size_t count, next;
    void (*visit)(size_t index, void *context);
    void *context;
};

static void *visit_some(void *argument)
{
    struct work *work = argument;

    for (size_t index;
         (index = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED)) < work->count;)
        work->visit(index, work->context);
    return NULL;
}

void parallel_each(size_t count, void (*visit)(size_t index, void *context), void *context)
{
    struct work work = {count, 0, visit, context};
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    cpu_set_t cpus;
    uint64_t wanted =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : MAX_THREADS;

    while (started + 1 < min(wanted, min(MAX_THREADS, count / ITEMS_PER_THREAD)) &&
           pthread_create(&threads[started], NULL, visit_some, &work) == 0)
        started++;
    visit_some(&work);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
