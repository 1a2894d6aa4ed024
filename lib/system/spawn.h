/* Starts helper programs from processes that are not ours, such as slurmstepd. Needs only libc. */
#ifndef MALT_DUMP_SYSTEM_SPAWN_H
#define MALT_DUMP_SYSTEM_SPAWN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { EXIT_CANNOT_EXECUTE = 127 }; /* the child's status if it started nothing */

struct spawn {
    const char *const *arguments; /* the first is the program's path */
    const char *const *environment;
    int output; /* its standard output, or -1 for none */
    bool quiet; /* it has no standard error either */
    /* Runs in the child first, with the rules that hold between fork and exec. False ends it. */
    bool (*prepare)(void *context);
    void *context;
    bool is_confined;      /* see confine.h, and spawn_run */
    bool errors_to_output; /* if it is quiet */
};

/* The child has every signal blocked, no input, and no descriptor but the first three. */
pid_t spawn_start(const struct spawn *spawn);

/* The same for a program that is to be no child of ours. Returns false if it could not be forked.
 */
bool spawn_detached(const struct spawn *spawn);

/* Returns the child's wait status. At the deadline, on clock_now_us, it kills the child and returns
 * -1 without waiting long for it. */
int spawn_wait(pid_t child, uint64_t deadline_us);

/* Starts the program and waits as above. If it is confined, all that it started is killed then. */
int spawn_run(const struct spawn *spawn, uint64_t deadline_us);

/* Runs a program, found on PATH, and fills text with the start of its standard output. False if it
 * is not there, fails, or has not ended by the deadline. */
bool spawn_capture(const char *const *arguments, uint64_t deadline_us, char *text, size_t size);

/* The same, with its standard error too. */
bool spawn_capture_errors(const char *const *arguments, uint64_t deadline_us, char *text,
                          size_t size);

/* Waits until there is something to read or the writers are gone. False at the deadline. */
bool spawn_wait_readable(int fd, uint64_t deadline_us);

#endif
