#include "tests/fuzz/fuzz.h"

/* Seeded with the samples under tests/data. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    FILE *sink = fopen("/dev/null", "w");
    struct record record;
    struct error err;

    if (file && record_read(file, &record, &err) == 0) {
        render_all(&record, sink);
        record_clear(&record);
    }
    if (file)
        fclose(file);
    fclose(sink);
    return 0;
}
