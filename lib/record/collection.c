#include "lib/record/collection.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/printable.h"

static void add_problem(struct collection *collection, const char *name, const char *reason)
{
    char text[PATH_MAX + sizeof(struct error)];

    text_format(text, sizeof text, "%s: %s", name, reason);
    *ARRAY_PUSH(collection->problems, collection->problem_count) =
        printable_clean(memory_string(text));
}

static bool add_record(struct collection *collection, FILE *file, const char *name)
{
    struct record record;
    struct error err;

    if (record_read(file, &record, &err) < 0) {
        add_problem(collection, name, err.text);
        return false;
    }
    *ARRAY_PUSH(collection->records, collection->count) = record;
    return true;
}

void collection_add_stream(struct collection *collection, FILE *stream, const char *name)
{
    for (int byte; (byte = getc(stream)) != EOF;)
        if (!isspace(byte) &&
            (ungetc(byte, stream) == EOF || !add_record(collection, stream, name)))
            break;
}

void collection_add_file(struct collection *collection, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    FILE *file = NULL;

    if (fd < 0 || fstat(fd, &status) < 0)
        add_problem(collection, path, strerror(errno));
    else if (!S_ISREG(status.st_mode))
        add_problem(collection, path, "not a regular file");
    else if (status.st_size > LARGEST_RECORD)
        add_problem(collection, path, "larger than the 64 MiB that a record can be");
    else
        file = fdopen(fd, "r");
    if (!file) {
        file_close(fd);
        return;
    }
    if (add_record(collection, file, path) && !collection->folder) {
        collection->folder = memory_string(strchr(path, '/') ? path : "./");
        path_cut_last(collection->folder);
    }
    fclose(file);
}

static bool is_wanted(const char *name, const char *job, const char *step)
{
    char prefix[128] = RECORD_PREFIX;

    if (job)
        text_append(prefix, sizeof prefix, "%s.%s", job, step ? step : "");
    return text_starts_with(name, prefix) && text_ends_with(name, ".json") &&
           (!job || !step || strchr(".-", name[strlen(prefix)]));
}

size_t collection_add_folder(struct collection *collection, const char *folder, const char *job,
                             const char *step)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    size_t before = collection->count;

    if (count < 0 && errno != ENOENT && errno != ENOTDIR)
        add_problem(collection, folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];

        if (is_wanted(entries[i]->d_name, job, step) &&
            text_format(path, sizeof path, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                        entries[i]->d_name))
            collection_add_file(collection, path);
        free(entries[i]);
    }
    free(entries);
    return collection->count - before;
}

static bool has_failure(const struct record *record)
{
    for (size_t i = 0; i < record->dump_count; i++)
        if (trigger_is_failure(record->dumps[i].trigger))
            return true;
    return false;
}

size_t collection_keep_latest(struct collection *collection)
{
    const struct record *latest = collection->records;
    const struct record *end = collection->records + collection->count;
    size_t before = collection->count;

    if (before == 0)
        return 0;
    for (const struct record *record = latest; record < end; record++)
        if (record->job.started_at > latest->job.started_at)
            latest = record;
    for (const struct record *record = collection->records; record < end; record++)
        if (strcmp(record->job.id, latest->job.id) == 0 && has_failure(record) &&
            (!has_failure(latest) || record->job.restart_count > latest->job.restart_count))
            latest = record;

    struct job wanted = latest->job;
    collection->count = 0;
    for (struct record *record = collection->records; record < end; record++) {
        if (strcmp(record->job.id, wanted.id) == 0 &&
            record->job.restart_count == wanted.restart_count)
            collection->records[collection->count++] = *record;
        else
            record_clear(record);
    }
    return before - collection->count;
}

void collection_keep_since(struct collection *collection, double time)
{
    enum { CLOCK_SKEW_SECONDS = 5 };
    const struct record *end = collection->records + collection->count;

    collection->count = 0;
    for (struct record *record = collection->records; record < end; record++) {
        if (record->updated_at + CLOCK_SKEW_SECONDS >= time)
            collection->records[collection->count++] = *record;
        else
            record_clear(record);
    }
}

void collection_clear(struct collection *collection)
{
    for (size_t i = 0; i < collection->count; i++)
        record_clear(&collection->records[i]);
    for (size_t i = 0; i < collection->problem_count; i++)
        free(collection->problems[i]);
    free(collection->records);
    free(collection->problems);
    free(collection->folder);
    *collection = (struct collection){0};
}
