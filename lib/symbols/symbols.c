#include "lib/symbols/symbols.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/json/schema.h"
#include "lib/symbols/lookup.h"

struct request {
    struct module *module;
    struct frame **frames;
    size_t count;
};

static void bound_self(const struct symbol_bounds *bounds)
{
    char status[8192];
    sigset_t alarm_only;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (bounds->memory) {
        file_read("/proc/self/status", status, sizeof status);
        rlim_t data = text_field_number(status, "VmData") + bounds->memory;
        setrlimit(RLIMIT_DATA, &(struct rlimit){data, data});
    }
    if (bounds->deadline_us) {
        sigemptyset(&alarm_only);
        sigaddset(&alarm_only, SIGALRM);
        signal(SIGALRM, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
        alarm((unsigned)(excess(bounds->deadline_us, clock_now_us()) / SECOND + 1));
    }
}

/* Writes the naming, and then each frame. */
static __attribute__((noreturn)) void answer(const struct request *request, bool wants_lines,
                                             const struct symbol_bounds *bounds, int fd)
{
    struct json_writer writer = {fdopen(fd, "w"), false};

    if (!writer.file || !freopen("/dev/null", "w", stderr)) /* libdw's last words */
        _exit(EXIT_FAILURE);
    bound_self(bounds);
    for (size_t i = 0; i < request->count; i++) {
        request->frames[i]->places = NULL;
        request->frames[i]->place_count = 0;
    }
    enum naming naming =
        lookup_frames(request->module, request->frames, request->count, wants_lines);

    putc('0' + (int)naming, writer.file);
    for (size_t i = 0; i < request->count; i++) {
        writer.needs_comma = false;
        json_begin(&writer, NULL, '{');
        schema_write(&writer, &frame_schema, request->frames[i]);
        json_end(&writer, '}');
    }
    _exit(fclose(writer.file) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool take_answer(const struct request *request, FILE *answers)
{
    int naming = getc(answers) - '0';

    for (size_t i = 0; naming > NAMING_CHANGED && i < request->count; i++) {
        json_t *json = json_loadf(answers, JSON_DISABLE_EOF_CHECK, NULL);
        struct frame named = {0};
        struct error err;
        bool is_valid = json && schema_read(json, &frame_schema, &named, &err) == 0;

        json_decref(json);
        schema_clear(&frame_schema, is_valid ? request->frames[i] : &named);
        if (!is_valid)
            return false;
        *request->frames[i] = named;
    }
    /* Names that were found on the node stay good when the file is not here. */
    if (naming > NAMING_CHANGED ||
        (naming > NAMING_UNTRIED && request->module->naming <= NAMING_CHANGED))
        request->module->naming = (uint32_t)naming;
    return naming > NAMING_UNTRIED;
}

static bool ask(const struct request *request, bool wants_lines, const struct symbol_bounds *bounds)
{
    int channel[2];
    int status = 0;

    if ((bounds->deadline_us && clock_now_us() >= bounds->deadline_us) || pipe(channel) < 0)
        return false;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        close(channel[0]);
        answer(request, wants_lines, bounds, channel[1]);
    }
    close(channel[1]);

    FILE *answers = fdopen(channel[0], "r");
    bool answered = child > 0 && answers && take_answer(request, answers);
    if (answers)
        fclose(answers);
    else
        close(channel[0]);
    if (child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
        WTERMSIG(status) == SIGKILL && bounds->kills)
        ++*bounds->kills;
    return answered;
}

static int by_address(const void *a, const void *b)
{
    return descending((*(struct frame *const *)b)->address, (*(struct frame *const *)a)->address);
}

void symbols_resolve(struct dump *dump, const struct symbol_bounds *bounds)
{
    for (size_t index = 0; index < dump->module_count; index++) {
        struct request request = {.module = &dump->modules[index]};
        bool wants_all = request.module->naming == NAMING_SYMBOLS_SO_FAR;

        for (size_t i = 0; i < dump->frame_count; i++)
            if (dump->frames[i].module == (int32_t)index &&
                (wants_all || dump->frames[i].place_count == 0))
                *ARRAY_PUSH(request.frames, request.count) = &dump->frames[i];
        ARRAY_SORT(request.frames, request.count, by_address);
        if (request.count > 0 && !ask(&request, true, bounds))
            ask(&request, false, bounds);
        free(request.frames);
    }
}
