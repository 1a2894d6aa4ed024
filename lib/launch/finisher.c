#include "lib/launch/finisher.h"

#include <signal.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/system/loan.h"
#include "lib/system/spawn.h"

enum { FINISHER_ATTEMPTS = 8 };

enum ending ending_of(int wait_status)
{
    /* A shell passes its command's signal on as 128 plus its number. */
    if (WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                 : WEXITSTATUS(wait_status) == 128 + SIGKILL)
        return ENDED_BY_SIGKILL;
    return wait_status == 0 ? ENDED_WELL : ENDED_BADLY;
}

static pid_t start(const struct finisher *finisher, bool is_detached)
{
    const char ending[] = {(char)('0' + finisher->ending), '\0'};
    const char *arguments[] = {finisher->command, "finish", finisher->spool,
                               finisher->step,    ending,   NULL};
    struct spawn spawn = {
        arguments,         finisher->environment, -1, finisher->ending == ENDED_UNSEEN,
        finisher->prepare, finisher->context};

    return is_detached ? spawn_detached(&spawn) - 1 : spawn_start(&spawn);
}

void finisher_start_detached(const struct finisher *finisher)
{
    start(finisher, true);
}

int finisher_run(const struct finisher *finisher, struct error *err)
{
    uint64_t deadline = clock_now_us() + FINISHER_SECONDS * SECOND;
    int status = -1;

    /* Slurm kills whatever is in the step when a job is cancelled, or under srun -K. */
    for (int attempt = 0; attempt < FINISHER_ATTEMPTS; attempt++) {
        struct loan loan;
        /* Anew each time: the room may have been another step's loan. */
        bool has_room = !finisher->takes_loan || loan_take("/proc", &loan);

        status = has_room ? spawn_wait(start(finisher, false), deadline) : -1;
        if (finisher->takes_loan)
            loan_repay(&loan);
        if (!has_room)
            return error_set(err,
                             "the job's memory is still full, so there is no room to explain why");
        if (status < 0 || !WIFSIGNALED(status))
            break;
    }
    if (status < 0)
        return error_set(err, "the finisher did not start, or took more than %d s",
                         FINISHER_SECONDS);
    if (status != 0)
        return error_set(err, "%s finish failed with wait status %#x", finisher->command, status);
    return 0;
}
