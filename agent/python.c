#include "agent/python.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/code.h"
#include "agent/guard.h"
#include "agent/ledger.h"
#include "agent/python_layout.h"
#include "lib/base/number.h"

#define IF_PRESENT __attribute__((weak, visibility("default")))
extern IF_PRESENT const char *Py_GetVersion(void);
extern IF_PRESENT void *PyGILState_GetThisThreadState(void);
extern IF_PRESENT char PyCode_Type[];

enum {
    GENERATOR_OWNER = 1,
    FIRST_SHIM_OWNER = 3,
    CODE_TAG_BITS = 3,
    MAX_MEMOS = 1 << 16,
    WINDOW = 4096,
    FRAME_HEAD = 112
};

static const struct python_layout *layout;

/* Remembers what a key, a 64-bit hash of some content, was found to stand for. */
struct memo {
    uint64_t key;
    uint32_t value;
};

struct reading {
    uint32_t *frames;
    uint32_t capacity, count;
    bool cut;
};

struct activation {
    uintptr_t code;
    int64_t instruction;
    bool is_generator;
};

/* A thread's frames mostly lie together, so one read serves several. */
struct window {
    uintptr_t start, end;
    uint8_t bytes[WINDOW + FRAME_HEAD];
};

void python_find(void)
{
    struct code code;

    if (!Py_GetVersion || !PyGILState_GetThisThreadState || !PyCode_Type)
        return;
    layout = python_layout_for(Py_GetVersion());
    if (layout && code_find((uintptr_t)Py_GetVersion, &code)) {
        image.python_code[0] = code.start;
        image.python_code[1] = code.end;
    }
}

static uintptr_t word_at(const uint8_t *bytes, int offset)
{
    uintptr_t word;

    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static int32_t number_at(const uint8_t *bytes, int offset)
{
    int32_t number;

    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

static bool recall(uint64_t key, uint32_t *value)
{
    INDEX_RUN (slot, &agent.memo_index, (uint32_t)(key >> 32)) {
        const struct memo *memo = (struct memo *)agent.memos.items + (slot->id_plus_one - 1);

        if (memo->key == key) {
            *value = memo->value;
            return true;
        }
    }
    return false;
}

static uint32_t remember(uint64_t key, uint32_t value)
{
    if (!table_has_room(&agent.memos, 1)) {
        index_clear(&agent.memo_index);
        agent.memos.count = 0;
    }
    struct memo *memo = table_append(&agent.memos, 1);
    if (memo) {
        *memo = (struct memo){key, value};
        index_add(&agent.memo_index, (uint32_t)(key >> 32), agent.memos.count - 1);
    }
    return value;
}

/* Copied at once: the object may be gone by the time that anyone reads the ledger. */
static uint32_t intern_text(const char *text)
{
    uint64_t key = hash_text(1, text);
    uint32_t offset;

    return recall(key, &offset) ? offset : remember(key, ledger_add_text(text));
}

static uint32_t copy_text(uintptr_t object)
{
    char text[1700];

    return python_read_text(layout, object, text, sizeof text) ? intern_text(text) : 0;
}

static uint32_t intern_line(struct ledger_script_line line)
{
    uint64_t key = hash_word(hash_word(hash_word(2, line.function), line.file), line.line);
    uint32_t frame = LEDGER_SCRIPT_FRAME | agent.sections[LEDGER_SCRIPT_LINES].count;

    if (recall(key, &frame))
        return frame;
    struct ledger_script_line *listed =
        line.function ? ledger_append(LEDGER_SCRIPT_LINES, 1) : NULL;
    if (!listed)
        return 0;
    *listed = line;
    ledger_publish(LEDGER_SCRIPT_LINES);
    return remember(key, frame);
}

uint32_t python_thread_marker(void)
{
    return intern_line((struct ledger_script_line){intern_text(LEDGER_THREAD_MARKER), 0, 0});
}

static uint32_t list_line(const uint8_t *code, int64_t offset)
{
    return intern_line((struct ledger_script_line){
        copy_text(word_at(code, layout->code_name)), copy_text(word_at(code, layout->code_file)),
        python_read_line(layout, word_at(code, layout->code_lines),
                         number_at(code, layout->code_first_line), offset)});
}

/* Python's own tracebacks leave out a frame that has not reached its first traceable instruction.
 * The frame that 3.13 puts between a constructor and its caller never does. */
static bool is_hidden(struct activation activation, const uint8_t *code)
{
    return layout->code_first_traceable != PYTHON_NONE && !activation.is_generator &&
           activation.instruction - (int64_t)activation.code - layout->code_bytecode <
               2 * (int64_t)number_at(code, layout->code_first_traceable);
}

static uint32_t frame_for(struct activation activation, const uint8_t *code)
{
    const int identifying[] = {layout->code_file, layout->code_name, layout->code_lines};
    int64_t offset = activation.instruction;
    uint32_t frame;

    if (layout->code_bytecode != PYTHON_NONE)
        offset -= (int64_t)activation.code + layout->code_bytecode;
    /* Another code object may come to have this one's address, but hardly its parts' too. */
    uint64_t key = hash_word(hash_word(activation.code, (uint64_t)offset),
                             (uint32_t)number_at(code, layout->code_first_line));
    for (size_t i = 0; i < sizeof identifying / sizeof *identifying; i++)
        key = hash_word(key, word_at(code, identifying[i]));
    return recall(key, &frame) ? frame : remember(key, list_line(code, offset));
}

static const uint8_t *read_frame(struct window *window, uintptr_t frame)
{
    uintptr_t end =
        frame + (uintptr_t)(layout->frame_owner == PYTHON_NONE ? layout->frame_instruction + 4
                                                               : layout->frame_owner + 1);

    if (frame < window->start || end > window->end || end < frame) {
        window->start = layout->frame_owner == PYTHON_NONE ? frame : frame / WINDOW * WINDOW;
        window->end = end;
        if (end < frame || !python_read(window->start, window->bytes, end - window->start))
            return NULL;
    }
    return window->bytes + (frame - window->start);
}

static uintptr_t innermost_frame(void)
{
    uintptr_t at = (uintptr_t)PyGILState_GetThisThreadState();

    if (!at || !python_read(at + (uintptr_t)layout->thread_frame, &at, sizeof at))
        return 0;
    if (layout->cframe_frame != PYTHON_NONE &&
        !python_read(at + (uintptr_t)layout->cframe_frame, &at, sizeof at))
        return 0;
    return at;
}

static uint32_t list_activations(struct activation *activations, struct reading *reading)
{
    struct window window;
    uintptr_t frame = innermost_frame();
    uint32_t count = 0;

    window.start = window.end = 0;
    for (uint32_t steps = 0; frame && count < reading->capacity && steps < 2 * LEDGER_MAX_DEPTH;
         steps++) {
        const uint8_t *bytes = read_frame(&window, frame);

        if (!bytes)
            return 0;
        struct activation activation = {
            word_at(bytes, layout->frame_code) & ~(uintptr_t)CODE_TAG_BITS, 0};
        if (layout->frame_owner == PYTHON_NONE)
            activation.instruction = (int64_t)number_at(bytes, layout->frame_instruction) *
                                     (layout->minor == 10 ? 2 : 1);
        else
            activation.instruction = (int64_t)word_at(bytes, layout->frame_instruction);
        int owner = layout->frame_owner == PYTHON_NONE ? 0 : bytes[layout->frame_owner];
        activation.is_generator = owner == GENERATOR_OWNER;
        if (owner < FIRST_SHIM_OWNER)
            activations[count++] = activation;
        frame = word_at(bytes, layout->frame_previous);
    }
    reading->cut = frame != 0;
    return count;
}

static void read_frames(void *argument)
{
    struct reading *reading = argument;
    struct activation activations[LEDGER_MAX_DEPTH];
    struct iovec places[LEDGER_MAX_DEPTH];
    uint8_t codes[LEDGER_MAX_DEPTH * PYTHON_LARGEST_CODE_HEAD];
    size_t head = (size_t)max((uint64_t)layout->code_lines + sizeof(uintptr_t),
                              (uint64_t)(layout->code_first_traceable + (int)sizeof(int32_t)));
    uint32_t count = list_activations(activations, reading);
    uint32_t shown = 0;
    long size = (long)(count * head);

    for (uint32_t i = 0; i < count; i++)
        places[i] = (struct iovec){(void *)activations[i].code, head};
    if (count == 0 ||
        syscall(SYS_process_vm_readv, (long)agent.pid, &(struct iovec){codes, (size_t)size}, 1L,
                places, (long)count, 0L) != size)
        return;
    if ((!agent.memos.items && !table_open(&agent.memos, sizeof(struct memo), MAX_MEMOS, -1, 0)) ||
        (!agent.memo_index.slots && !index_open(&agent.memo_index)))
        return;
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *code = codes + i * head;

        if (word_at(code, PYTHON_TYPE_AT) != (uintptr_t)PyCode_Type)
            return;
        if (!is_hidden(activations[i], code) &&
            !(reading->frames[shown++] = frame_for(activations[i], code)))
            return;
    }
    reading->count = shown;
}

uint32_t python_frames(uint32_t *frames, uint32_t capacity, bool *cut)
{
    struct reading reading = {.capacity = (uint32_t)min(capacity, LEDGER_MAX_DEPTH)};

    reading.frames = frames;
    guard_call_on_own_stack(read_frames, &reading);
    *cut = reading.cut;
    return reading.count;
}
