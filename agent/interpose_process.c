/* Events in the program's life that the agent has to know of. */
#include <errno.h>
#include <pthread.h>

#include "agent/failure.h"
#include "agent/ledger.h"
#include "agent/next.h"
#include "agent/thread_stacks.h"

/* Another library may take the addresses of this one. dlopen is left alone: a wrapper would change
 * whose RUNPATH and $ORIGIN it goes by. */
EXPORTED int dlclose(void *handle)
{
    int result = NEXT(dlclose)(handle);

    __atomic_fetch_add(&image.unloads, 1, __ATOMIC_RELEASE);
    return result;
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    __typeof__(&pthread_attr_getstacksize) get_size = NEXT(pthread_attr_getstacksize);
    pthread_attr_t defaults;
    size_t size = 0;

    if (attributes) {
        get_size(attributes, &size);
    } else if (pthread_attr_init(&defaults) == 0) {
        get_size(&defaults, &size);
        pthread_attr_destroy(&defaults);
    }
    return size;
}

EXPORTED int pthread_create(pthread_t *created, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    /* Making the ledger takes a descriptor for a moment, which is safest with no thread beside. */
    if (agent_start() && image.mode == IMAGE_ON)
        ledger_ensure();

    void *wrapping = thread_stacks_wrap(&routine, &argument);
    int error = NEXT(pthread_create)(created, attributes, routine, argument);
    if (error)
        thread_stacks_unwrap(wrapping);
    if (error == EAGAIN || error == ENOMEM)
        failure_record(CALL_PTHREAD_CREATE, stack_size_of(attributes), error, &CALLER_REGISTERS());
    return error;
}
