#include "agent/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/kernel.h"
#include "agent/ledger.h"
#include "agent/next.h"
#include "agent/thread_stacks.h"
#include "lib/base/number.h"

enum { SIGNAL_LIMIT = 32 };

static uint64_t watched;
static bool has_signal_stacks; /* the program has, of its own */

/* What the program asked for. A handler may run during a change, so a change goes to the other of
 * two copies. */
static struct {
    struct sigaction copies[2];
    unsigned current;
} wishes[SIGNAL_LIMIT];

static struct sigaction wish_for(int number)
{
    return wishes[number].copies[__atomic_load_n(&wishes[number].current, __ATOMIC_ACQUIRE) % 2];
}

static void store_wish(int number, const struct sigaction *action)
{
    unsigned other = wishes[number].current + 1;

    wishes[number].copies[other % 2] = *action;
    __atomic_store_n(&wishes[number].current, other, __ATOMIC_RELEASE);
}

static void count_arrival(int number)
{
    struct ledger_header *header = ledger_ensure();

    if (header) {
        header->status.last_signal = number;
        __atomic_fetch_add(&header->status.signal_count, 1, __ATOMIC_RELEASE);
    }
}

/* The ledger outlives the process, so a signal that ends it need not wait for the dump. */
static void act_by_default(int number, const siginfo_t *info)
{
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGURG || number == SIGWINCH)
        return;
    NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    /* A fault happens again when we return, and leaves the core that it would have left. */
    if (number != SIGSEGV || info->si_code <= 0)
        syscall(SYS_tgkill, kernel_pid(), kernel_tid(), number);
}

static int install(int number, const struct sigaction *wish);

static void handle(int number, siginfo_t *info, void *context)
{
    struct sigaction wish = wish_for(number);
    int saved_errno = errno;
    bool has_no_stack = false;

    if (number != SIGSEGV)
        count_arrival(number);
    else if (info->si_code > 0 && thread_stacks_note_overflow(info, context))
        has_no_stack = !(wish.sa_flags & SA_ONSTACK) || !thread_stacks_program_has_signal_stack();

    if (wish.sa_handler == SIG_DFL || has_no_stack) {
        act_by_default(number, info);
        wish.sa_handler = SIG_IGN;
    } else if (wish.sa_flags & SA_RESETHAND) {
        install(number, &(struct sigaction){.sa_handler = SIG_DFL});
    }
    errno = saved_errno;
    if (wish.sa_handler != SIG_IGN && (wish.sa_flags & SA_SIGINFO))
        wish.sa_sigaction(number, info, context);
    else if (wish.sa_handler != SIG_IGN)
        wish.sa_handler(number);
}

static int install(int number, const struct sigaction *wish)
{
    struct sigaction ours = *wish;

    /* A signal that is ignored stays so: it interrupts nothing, and is still ignored after exec. */
    if (wish->sa_handler != SIG_IGN) {
        ours.sa_sigaction = handle;
        ours.sa_flags = (int)((unsigned)(wish->sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
        if (wish->sa_handler == SIG_DFL)
            ours.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
        /* One of the program's may be too small for a handler that did not ask for it. */
        if (number == SIGSEGV && !has_signal_stacks)
            ours.sa_flags |= SA_ONSTACK;
    }
    store_wish(number, wish);
    return NEXT(sigaction)(number, &ours, NULL);
}

void signals_watch(void)
{
    uint64_t wanted = image.settings.signals;

    if (image.settings.duties & DUTY_WATCH_STACKS)
        wanted |= signal_bit(SIGSEGV);
    for (int number = 1; wanted && number < SIGNAL_LIMIT; number++) {
        struct sigaction inherited;

        if ((wanted & signal_bit(number)) && NEXT(sigaction)(number, NULL, &inherited) == 0 &&
            install(number, &inherited) == 0)
            watched |= signal_bit(number);
    }
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before;

    if (!(watched & signal_bit(number)))
        return NEXT(sigaction)(number, action, old);
    if (NEXT(sigaction)(number, NULL, &before) < 0)
        return -1;
    if (before.sa_sigaction == handle)
        before = wish_for(number);
    /* A child of vfork has dispositions of its own, but shares our table with its parent. */
    if (action && (image.forked_pid == kernel_pid() ? install(number, action)
                                                    : NEXT(sigaction)(number, action, NULL)) < 0)
        return -1;
    if (old)
        *old = before;
    return 0;
}

/* Some runtimes set up a signal stack only if they find none, so ours is kept out of sight. */
EXPORTED int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    struct sigaction wish;

    if (NEXT(sigaltstack)(stack, old) < 0)
        return -1;
    if (old && thread_stacks_is_our_signal_stack(old))
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (!stack || !(watched & signal_bit(SIGSEGV)))
        return 0;
    if (stack->ss_flags & SS_DISABLE) {
        thread_stacks_supply_signal_stack();
    } else if (!has_signal_stacks) {
        has_signal_stacks = true;
        if (sigaction(SIGSEGV, NULL, &wish) == 0)
            sigaction(SIGSEGV, &wish, NULL);
    }
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction old;

    return sigaction(number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    if (!(watched & signal_bit(number)) || handler == SIG_ERR)
        return NEXT(signal)(number, handler);
    return set_handler(number, handler, SA_RESTART);
}

/* What signal() becomes in a program that is compiled as strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    if (!(watched & signal_bit(number)) || handler == SIG_ERR)
        return NEXT(__sysv_signal)(number, handler);
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}
