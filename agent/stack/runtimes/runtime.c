#include "agent/stack/runtimes/runtime.h"

#include "agent/os/code.h"
#include "agent/process/guard.h"
#include "agent/stack/runtimes/script_lines.h"
#include "lib/base/number.h"
#include "lib/base/text.h"

static const struct runtime *const runtimes[] = {&python_runtime, &r_runtime};
static const struct runtime *detected;

void runtime_detect(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(runtimes) && !detected; i++) {
        uintptr_t address = runtimes[i]->detect();
        struct code code;

        if (address && code_find(address, &code)) {
            detected = runtimes[i];
            image.runtime_code[0] = code.start;
            image.runtime_code[1] = code.end;
        }
    }
}

static void read_frames(void *reading)
{
    if (script_lines_open())
        detected->read_frames(reading);
}

uint32_t runtime_frames(uint32_t *frames, uint32_t capacity, bool *cut)
{
    struct script_frames reading = {.capacity = (uint32_t)min(capacity, LEDGER_MAX_DEPTH)};

    reading.frames = frames;
    guard_call_on_own_stack(read_frames, &reading);
    *cut = reading.cut;
    return reading.count;
}
