/* awkward_loader SCENARIO: what has tripped preloaded tools up around the loader, fork and exec. It
 * prints the same with and without the agent. Its libraries lie beside it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "program.h"

static atomic_bool is_over;
static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void allocate(void)
{
    for (size_t size = 100; size < 2 * MIB; size *= 5)
        free(touch(malloc(size), 1));
}

static void *allocate_until_over(void *unused)
{
    /* With pauses, or on a small machine the thread that is tested would hardly get to run. */
    for (int i = 1; !is_over; i++) {
        allocate();
        pause_ms(i % 20 == 0);
    }
    return unused;
}

static int allocate_in_callback(struct dl_phdr_info *info, size_t size, void *lock)
{
    (void)info, (void)size;
    if (lock)
        pthread_mutex_lock(lock);
    allocate();
    if (lock)
        pthread_mutex_unlock(lock);
    return 0;
}

static void *iterate_until_over(void *lock)
{
    while (!is_over)
        dl_iterate_phdr(allocate_in_callback, lock);
    return NULL;
}

static void beside_threads(size_t allocating, void *lock, void (*work)(void))
{
    pthread_t threads[9];

    pthread_create(&threads[0], NULL, iterate_until_over, lock);
    for (size_t i = 1; i <= allocating; i++)
        pthread_create(&threads[i], NULL, allocate_until_over, NULL);
    work();
    is_over = 1;
    for (size_t i = 0; i <= allocating; i++)
        pthread_join(threads[i], NULL);
    puts("done");
}

static void *open_library(const char *name, int flags)
{
    void *library = dlopen(name, RTLD_NOW | flags);

    if (!library)
        fprintf(stderr, "%s\n", dlerror());
    CHECK(library);
    return library;
}

static void call(void *library, const char *name)
{
    void (*function)(void) = (void (*)(void))dlsym(library, name);

    CHECK(function);
    function();
}

static void open_and_close(void)
{
    for (int i = 0; i < 200; i++) {
        void *library = open_library(i % 2 ? "libfreelist.so" : "libplugin.so", 0);

        if (i % 2)
            free(((void *(*)(size_t))dlsym(library, "freelist_take"))(MIB));
        else
            call(library, "plugin_allocate");
        dlclose(library);
    }
}

static void dlopen_loop(void)
{
    beside_threads(3, NULL, open_and_close);
}

/* The other thread holds the loader's lock and waits for ours, so malloc must not want the
 * loader's. */
static void allocate_under_lock(void)
{
    for (int i = 0; i < 100; i++) {
        void *library = open_library("libplugin.so", 0);

        pthread_mutex_lock(&program_lock);
        call(library, "plugin_allocate");
        pthread_mutex_unlock(&program_lock);
        dlclose(library);
    }
}

static void lock_order(void)
{
    beside_threads(0, &program_lock, allocate_under_lock);
}

static void expect_success(pid_t child)
{
    int status;

    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_many(void)
{
    pthread_atfork(allocate, allocate, allocate);
    for (int i = 0; i < 1000; i++) {
        pid_t child = fork();

        if (child == 0) {
            keep(strdup("a stack that the parent never had"));
            keep(calloc(1, 4 * MIB));
            _exit(0);
        }
        expect_success(child);
    }
}

static void fork_loop(void)
{
    beside_threads(8, NULL, fork_many);
}

static void spawning(void)
{
    char *arguments[] = {"echo", "spawned", NULL};
    void *kept = touch(malloc(8 * MIB), 1);
    pid_t child = vfork(); /* NOLINT: it is what is tested */

    if (child == 0) {
        execlp("echo", "echo", "vforked", NULL);
        _exit(1);
    }
    expect_success(child);
    if ((child = vfork()) == 0) /* NOLINT */
        _exit(0);
    expect_success(child);
    CHECK(posix_spawnp(&child, "echo", NULL, NULL, arguments, environ) == 0);
    expect_success(child);
    if ((child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) {
        free(kept);
        allocate();
        _exit(0);
    }
    expect_success(child);
    CHECK(execl("/nonexistent", "nothing", NULL) < 0 && errno == ENOENT);
    allocate();
    free(kept);
    execle("/bin/sh", "sh", "-c", "echo $GREETING; exit 7", NULL,
           (char *[]){"GREETING=executed", NULL});
}

static void daemonising(void)
{
    int channel[2];
    char word[8] = "";

    CHECK(pipe(channel) == 0);
    allocate();
    if (fork() == 0) {
        CHECK(daemon(0, 0) == 0);
        allocate();
        _exit(write(channel[1], "daemon", 6) != 6);
    }
    close(channel[1]);
    CHECK(read(channel[0], word, 6) == 6);
    puts(word);
}

static void *use_libraries_tls(void *libraries)
{
    for (void *_Atomic *library = libraries; !is_over; library = *library ? library + 1 : libraries)
        if (*library)
            call(*library, "plugin_allocate");
    return NULL;
}

/* The test has made the copies. */
static void many_tls_libraries(void)
{
    static void *_Atomic libraries[41];
    pthread_t threads[3];
    char name[32];

    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_create(&threads[i], NULL, use_libraries_tls, libraries);
    for (size_t i = 0; i + 1 < LENGTH(libraries); i++) {
        snprintf(name, sizeof name, "./copy%zu.so", i);
        libraries[i] = open_library(name, 0);
    }
    is_over = 1;
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    puts("done");
}

/* The library frees, unseen, what we allocated. The address then comes to us again. */
static void deep_binding(void)
{
    void (*release)(void *) =
        (void (*)(void *))dlsym(open_library("libplugin.so", RTLD_DEEPBIND), "plugin_release");

    for (int i = 0; i < 100; i++)
        release(touch(malloc(4 * MIB), 1));
    puts("done");
}

/* The test has made two libraries that take the same address in turn. */
static void unseen_unloading(void)
{
    void (*run)(const char *) =
        (void (*)(const char *))dlsym(open_library("libplugin.so", RTLD_DEEPBIND), "plugin_run");

    run("./large.so");
    run("./small.so");
    puts("done");
}

/* The test has made it, with as much static thread-local storage as the loader will give. */
static void static_tls(void)
{
    open_library("./tls.so", 0);
}

static void sibling(void)
{
    CHECK(!dlerror());
    call(open_library("libplugin.so", 0), "plugin_open_sibling");
}

static void exceptions(void)
{
    call(open_library("libthrower.so", 0), "thrower_run");
}

/* A program may ship its own copy of a library that libunwind needs. The test has made one. */
static void own_lzma(void)
{
    call(open_library("liblzma.so.5", 0), "plugin_allocate");
    puts("its own");
}

/* Pages of a file, mapped all around a library, stand in for a driver's, which cannot be faulted
 * back in. */
static void neighbours(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    volatile char *pages[200];
    struct rusage before;
    struct rusage after;
    void *library = NULL;

    for (size_t i = 0; i < LENGTH(pages); i++) {
        library = i == LENGTH(pages) / 2 ? open_library("libplugin.so", 0) : library;
        pages[i] = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    }
    call(library, "plugin_allocate");
    getrusage(RUSAGE_SELF, &after);
    getrusage(RUSAGE_SELF, &before);
    for (size_t i = 0; i < LENGTH(pages); i++)
        CHECK(pages[i][1] == 'E');
    getrusage(RUSAGE_SELF, &after);
    printf("%ld faults\n", after.ru_minflt - before.ru_minflt);
}

static void before_constructors(void)
{
    allocate();
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol") && dlerror());
}
__attribute__((used, section(".preinit_array"))) static void (*early)(void) = before_constructors;

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"dlopen-loop", dlopen_loop},   {"lock-order", lock_order},
        {"fork-loop", fork_loop},       {"spawning", spawning},
        {"daemonising", daemonising},   {"tls-libraries", many_tls_libraries},
        {"deep-binding", deep_binding}, {"sibling", sibling},
        {"neighbours", neighbours},     {"exceptions", exceptions},
        {"own-lzma", own_lzma},         {"unseen-unloading", unseen_unloading},
        {"static-tls", static_tls}};

    setvbuf(stdout, NULL, _IOLBF, 0);
    return play(argc, argv, scenarios, LENGTH(scenarios));
}
