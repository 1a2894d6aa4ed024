/* brief SCENARIO: a command that holds little, and then does one more thing. Before and after that
 * it says whether it has a ledger. If it has one then, it ends with status 3, so that the ledger
 * stays. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "program.h"

/* At an interval of 4 KiB it is a sample all but surely, and four are few enough to defer. */
#define SIZE (15 * PAGE)

static char *kept, *mapped;

/* Without the heap, which would be sampled. */
static bool say_state(void)
{
    static char maps[1 << 16];
    int fd = open("/proc/self/maps", O_RDONLY);
    size_t length = 0;

    for (ssize_t more; (more = read(fd, maps + length, sizeof maps - 1 - length)) > 0;)
        length += (size_t)more;
    maps[length] = '\0';
    close(fd);

    bool has_ledger = strstr(maps, "/ledger-");
    CHECK(write(STDOUT_FILENO, has_ledger ? "recorded\n" : "deferred\n", 9) == 9);
    return has_ledger;
}

static FRAME void use_briefly(void)
{
    free(keep(malloc(SIZE))); /* site: freed */
}

/* NOLINTNEXTLINE(misc-no-recursion): for a stack with some depth */
static FRAME void begin(int depth)
{
    if (depth > 0) {
        begin(depth - 1);
        keep(NULL);
        return;
    }
    kept = keep(malloc(SIZE)); /* site: kept */
    for (volatile int i = 0; i < 3; i++)
        use_briefly();
    mapped = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* site: mapped */
    void *first = keep(malloc(SIZE));                                         /* site: first */
    keep(realloc(first, SIZE + PAGE));                                        /* site: resized */
}

static void take_one(void)
{
    free(keep(malloc(SIZE)));
}

static void ends(void)
{
}

static void grows(void)
{
    keep(malloc(MIB));
}

static void creeps(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(SIZE));
}

static FRAME void overflows(void)
{
    for (;;)
        touch(malloc(SIZE), SIZE); /* site: overflow */
}

static void lasts(void)
{
    pause_ms(1100);
    take_one();
}

static void loops(void)
{
    for (int i = 0; i < 10000; i++)
        free(keep(malloc(SIZE)));
}

static void starts_thread(void)
{
    pthread_t other;

    CHECK(pthread_create(&other, NULL, idle, NULL) == 0);
}

static void is_refused(void)
{
    CHECK(!keep(realloc(kept, (size_t)1 << 60)));
}

static void unmaps(void)
{
    munmap(mapped, 5 * PAGE);
}

static void remaps(void)
{
    CHECK(mremap(mapped, SIZE, (size_t)1 << 60, MREMAP_MAYMOVE) == MAP_FAILED);
}

static void maps_over(void)
{
    CHECK(mmap(mapped, 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static void locks(void)
{
    CHECK(mlock(kept, PAGE) == 0);
}

static void locks_all(void)
{
    mlockall(MCL_FUTURE | MCL_ONFAULT);
}

static void fails(void)
{
    exit(1);
}

static void fails_locked(void)
{
    CHECK(syscall(SYS_mlock, kept, PAGE) == 0); /* unseen, as when a driver pins it */
    fails();
}

static void aborts_locked(void)
{
    CHECK(syscall(SYS_mlock, kept, PAGE) == 0);
    abort();
}

static void is_killed(void)
{
    raise(SIGKILL);
}

static void has_large_frame(void)
{
    char frame[64 << 10];

    keep(frame);
    take_one();
    keep(frame);
}

static void has_guard_page(void)
{
    char frame[2 * PAGE];
    char *page = frame + -(size_t)frame % PAGE;

    CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
    take_one();
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void runs_coroutine(void)
{
    static char stack[1 << 16];
    static ucontext_t own;
    static ucontext_t other;

    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    other.uc_link = &own;
    makecontext(&other, take_one, 0);
    swapcontext(&own, &other);
}

static void frees_later(void)
{
    grows();
    free(kept);
}

static void execs(void)
{
    execl("/bin/sh", "sh", "-c", "echo deferred", NULL);
}

/* It is killed, so that its seat stays as it was. One child lives on until the test is over. */
static void has_children(void)
{
    if (fork() == 0) {
        free(kept);
        take_one();
        exit(0);
    }
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(0);
    while (wait(NULL) > 0)
        continue;
    if (fork() == 0) {
        while (access("go", F_OK) != 0 && access("spool", F_OK) == 0)
            pause_ms(20);
        _exit(0);
    }
    is_killed();
}

static void grows_and_holds(void)
{
    grows();
    hold();
}

static void loses_ledger(void)
{
    char command[64];

    snprintf(command, sizeof command, "rm \"$MALT_DUMP_SPOOL\"/ledger-%d-*", (int)getpid());
    CHECK(system(command) == 0); /* NOLINT(cert-env33-c) */
    touch(malloc(20 * MIB), 20 * MIB);
    hold();
}

static void churns(void)
{
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(SIZE))); /* site: early */
    for (int i = 0; i < 500; i++)
        free(keep(malloc(SIZE))); /* site: late */
    say_state();
    grows();
}

/* Its peak is over, and has been followed by many freed samples, when it makes its ledger. */
static void peaks_early(void)
{
    free(kept);
    free(keep(malloc(SIZE + 4 * PAGE)));
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(SIZE)));
    say_state();
    starts_thread();
}

/* It has left the folder by which it named the library, and the library has been installed anew. */
static void calls_library(void)
{
    free(kept);
    void *library = dlopen("./take.so", RTLD_NOW);

    CHECK(library && link("copy.so", "new.so") == 0 && rename("new.so", "take.so") == 0);
    CHECK(chdir("/") == 0);
    ((void (*)(void (*)(void)))dlsym(library, "call"))(take_one);
}

static void unloads_library(void)
{
    free(kept);
    dlclose(dlopen("./take.so", RTLD_NOW));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"ends", ends},
                                                {"holds", hold},
                                                {"grows", grows},
                                                {"creeps", creeps},
                                                {"overflows", overflows},
                                                {"lasts", lasts},
                                                {"loops", loops},
                                                {"starts-thread", starts_thread},
                                                {"is-refused", is_refused},
                                                {"unmaps", unmaps},
                                                {"remaps", remaps},
                                                {"maps-over", maps_over},
                                                {"locks", locks},
                                                {"locks-all", locks_all},
                                                {"fails", fails},
                                                {"fails-locked", fails_locked},
                                                {"aborts-locked", aborts_locked},
                                                {"is-killed", is_killed},
                                                {"has-large-frame", has_large_frame},
                                                {"has-guard-page", has_guard_page},
                                                {"runs-coroutine", runs_coroutine},
                                                {"frees-later", frees_later},
                                                {"execs", execs},
                                                {"has-children", has_children},
                                                {"grows-and-holds", grows_and_holds},
                                                {"loses-ledger", loses_ledger},
                                                {"churns", churns},
                                                {"peaks-early", peaks_early},
                                                {"calls-library", calls_library},
                                                {"unloads-library", unloads_library}};

    begin(5);
    say_state();
    CHECK(play(argc, argv, scenarios, LENGTH(scenarios)) == 0);
    return say_state() ? 3 : 0;
}
