/* signalled [handles]: allocates without pause until "go" appears. With an argument it installs
 * handlers of its own for SIGUSR1, SIGINT and SIGRTMIN, after start-up, and says how often they
 * ran. SIGRTMAX then ends it too. */
#include <signal.h>

#include "program.h"

static volatile sig_atomic_t arrivals;

static volatile sig_atomic_t is_over;

static void count(int number)
{
    if (number == SIGRTMAX)
        is_over = 1;
    else
        arrivals++;
}

int main(int argc, char **argv)
{
    struct sigaction before;

    (void)argv;
    touch(malloc(8 * MIB), 8 * MIB); /* site: kept */
    if (argc > 1) {
        CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count}, &before) == 0);
        CHECK(before.sa_handler == SIG_DFL);
        signal(SIGRTMIN, count);
        signal(SIGRTMAX, count);
        signal(SIGINT, count);
        CHECK(signal(SIGINT, count) == count);
    }
    FILE *ready = fopen("ready", "a");
    CHECK(ready && fprintf(ready, "%d\n", (int)getpid()) > 0 && fclose(ready) == 0);
    while (access("go", F_OK) != 0 && !is_over)
        for (size_t size = 1; size < 100000; size += 97)
            free(keep(malloc(size)));
    printf("%d arrivals\n", (int)arrivals);
    return 0;
}
