#include "cli/supervisor.h"

#include <errno.h>
#include <link.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/launch/plan.h"
#include "lib/system/spawn.h"

/* A scheduler signals a job's processes one after another. */
enum { PATIENCE_NS = 100 * 1000 * 1000, ANSWER_SECONDS = 5 };

/* A signal that is not asked about soon did not reach the asker, and says nothing of a later one.
 */
static bool read_question(int signals, char *number)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}};
    struct signalfd_siginfo unasked;

    while (poll(sources, 2, -1) > 0 &&
           !spawn_wait_readable(STDIN_FILENO, clock_now_us() + SECOND) &&
           read(signals, &unasked, sizeof unasked) > 0)
        ;
    return read(STDIN_FILENO, number, 1) == 1;
}

/* Nobody means this process in particular, so a signal that it gets went to the whole group or job,
 * and to the command too. It answers each number that it is sent with whether it got that one. */
static __attribute__((noreturn)) void bear_witness(int channel, const sigset_t *passed,
                                                   char **command)
{
    sigset_t asked;

    /* So that pkill finds it only along with the command. */
    prctl(PR_SET_NAME, WITNESS_NAME);
    memset(program_invocation_name, 0, (size_t)(command[0] - program_invocation_name));
    dup2(channel, STDIN_FILENO);
    close(STDOUT_FILENO);
    file_close_from(STDERR_FILENO);

    int signals = signalfd(-1, passed, SFD_NONBLOCK);
    for (char number; read_question(signals, &number);) {
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool got_it = sigtimedwait(&asked, NULL, &(struct timespec){0, PATIENCE_NS}) == number;
        send(STDIN_FILENO, &got_it, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness {
    pid_t pid;
    int channel;
};

/* One witness shares our process group. The other stands apart, like a command that has made a
 * group of its own, as timeout does: only a signal to the whole job reaches either of those. */
static struct witness start_witness(bool stands_apart, const sigset_t *passed, char **command)
{
    int channel[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;

    if (pid == 0) {
        if (stands_apart)
            setsid();
        bear_witness(channel[1], passed, command);
    }
    file_close(channel[1]);
    return (struct witness){pid, channel[0]};
}

static void dismiss(struct witness witness)
{
    file_close(witness.channel);
    if (witness.pid > 0 && kill(witness.pid, SIGKILL) == 0)
        waitpid(witness.pid, NULL, 0);
}

/* One that is slow to answer, as when it is stopped, is asked no more. */
static bool was_witnessed(int channel, int number)
{
    char question = (char)number;
    bool answer = false;

    if (send(channel, &question, 1, MSG_NOSIGNAL) != 1 ||
        !spawn_wait_readable(channel, clock_now_us() + ANSWER_SECONDS * SECOND) ||
        read(channel, &answer, 1) != 1)
        shutdown(channel, SHUT_RDWR);
    return answer;
}

/* These go to the whole group, which we know even with no witness. */
static bool is_from_terminal(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL &&
           (info->si_signo == SIGINT || info->si_signo == SIGQUIT || info->si_signo == SIGWINCH);
}

static int drop_code_pages(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    /* Backwards, since these headers are in the first part, and reading them brings it back. */
    for (size_t left = file->dlpi_phnum; left > 0; left--) {
        const ElfW(Phdr) *part = &file->dlpi_phdr[left - 1];
        uintptr_t start = file->dlpi_addr + part->p_vaddr;
        uintptr_t slack = start % (uintptr_t)getpagesize();

        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W))
            madvise((void *)(start - slack), part->p_memsz + slack, MADV_DONTNEED);
    }
    return 0;
}

int supervisor_wait(pid_t child, const sigset_t *signals, char **command)
{
    struct witness within = start_witness(false, signals, command);
    struct witness apart = start_witness(true, signals, command);
    int status = 0;

    /* The kernel kills the largest process, libraries included, and our end is the command's. */
    dl_iterate_phdr(drop_code_pages, NULL);
    for (siginfo_t info; waitpid(child, &status, WNOHANG) == 0;) {
        if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
            continue;
        bool has_it = getpgid(child) == getpgrp()
                          ? was_witnessed(within.channel, info.si_signo) || is_from_terminal(&info)
                          : was_witnessed(apart.channel, info.si_signo);
        if (!has_it && info.si_pid != child)
            kill(child, info.si_signo);
    }
    dismiss(within);
    dismiss(apart);
    return status;
}
