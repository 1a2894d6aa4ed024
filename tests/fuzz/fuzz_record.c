
#include "lib/profile/reader.h"
#include "tests/fuzz/fuzz.h"

/* The readers of records and of profiles. Seeded with the samples under tests/data. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = json_loadb((const char *)data, size, 0, NULL);
    FILE *sink = fopen("/dev/null", "w");
    struct record record = {0};
    struct error err;

    if ((profile_is_one(json) ? profile_read(json, &record, &err)
                              : record_read(json, &record, &err)) == 0)
        render_all(&record, sink);
    record_clear(&record);
    json_decref(json);
    fclose(sink);
    return 0;
}
