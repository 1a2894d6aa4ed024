/* The texts and files of other programs that are read for their users' sake. */
#include <stdlib.h>

#include "agent/stack/runtimes/r_statements.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/inspect/script.h"
#include "lib/ledger/heap.h"
#include "tests/unit/unit.h"

enum { PROLOGUE = 32, ENTRY = 128, NAME_AT = 20, DATA_AT = 80, MAX_COUNTERS = 12 };

struct jvm_file {
    char bytes[PROLOGUE + MAX_COUNTERS * ENTRY];
    uint32_t count;
};

static void add_counter(struct jvm_file *file, const char *name, const void *data, size_t size)
{
    char *entry = file->bytes + PROLOGUE + (size_t)ENTRY * file->count++;

    memcpy(file->bytes, (uint8_t[]){0xca, 0xfe, 0xc0, 0xc0, 1, 2}, 6);
    memcpy(file->bytes + 24, (uint32_t[]){PROLOGUE, file->count}, 8);
    memcpy(entry, (uint32_t[]){ENTRY, NAME_AT, 0, 0, DATA_AT}, NAME_AT);
    text_copy(entry + NAME_AT, DATA_AT - NAME_AT, name);
    memcpy(entry + DATA_AT, data, size);
}

static struct jvm_file jvm_file(const char *policy)
{
    static const char options[] = "-Xms1g -Dx=-Xms9g -Xms20M";
    struct jvm_file file = {0};

    add_counter(&file, "sun.gc.policy.name", policy, strlen(policy));
    add_counter(&file, "java.rt.vmArgs", options, sizeof options);
    add_counter(&file, "sun.gc.generation.0.maxCapacity", &(uint64_t){40 * MIB}, 8);
    add_counter(&file, "sun.gc.generation.1.maxCapacity", &(uint64_t){80 * MIB}, 8);
    add_counter(&file, "sun.gc.generation.0.space.0.used", &(uint64_t){7 * MIB}, 8);
    add_counter(&file, "sun.gc.generation.1.space.0.used", &(uint64_t){30 * MIB}, 8);
    return file;
}

TEST(generations_share_the_maximum_or_divide_it)
{
    struct jvm_file file = jvm_file("Copy:MSC");
    struct heap_counters heap;
    uint64_t collected_ms;

    assert_true(heap_read_jvm_counters(file.bytes, sizeof file.bytes, &heap, &collected_ms));
    assert_int_equal(heap.maximum, 120 * MIB);
    assert_int_equal(heap.minimum, 20 * MIB);
    assert_int_equal(heap.used, 37 * MIB);
    assert_int_equal(heap.survived, 30 * MIB);
    assert_int_equal(collected_ms, 0);
    file = jvm_file("GarbageFirst");
    assert_true(heap_read_jvm_counters(file.bytes, sizeof file.bytes, &heap, &collected_ms));
    assert_int_equal(heap.maximum, 80 * MIB);
}

/* The sanitizers see any read past the copy. */
TEST(counters_that_are_cut_or_damaged_give_nothing_impossible)
{
    const struct jvm_file file = jvm_file("Copy:MSC");

    for (size_t at = 0; at < sizeof file.bytes; at++) {
        for (int is_cut = 0; is_cut <= 1; is_cut++) {
            size_t size = is_cut ? at + 1 : sizeof file.bytes;
            char *copy = memcpy(memory_zeroed(size, 1), file.bytes, size);
            struct heap_counters heap = {0};
            uint64_t collected_ms;

            copy[at] = (char)0xff;
            heap_read_jvm_counters(copy, size, &heap, &collected_ms);
            assert_true(heap_is_possible(&heap));
            free(copy);
        }
    }
}

static uint32_t r_line(const char *text)
{
    struct r_statements scan = {0};

    while (*text)
        r_statements_scan(&scan, *text++);
    return scan.first_line;
}

TEST(an_r_statement_goes_on_until_it_is_complete)
{
    assert_int_equal(r_line("a\n\n# (\nb\n"), 4);
    assert_int_equal(r_line("a\nb |>\n  f() %>% # note\n  g()\n"), 2);
    assert_int_equal(r_line("a\nfor (i in 1:2)\n  if (i)\n    f(i) else\n    g()\n"), 2);
    assert_int_equal(r_line("f <- \\(x)\n  x\n"), 1);
    assert_int_equal(r_line("f(1)\n(2)\n"), 2);
    assert_int_equal(r_line("a <- 'two\nlines\\''\nb\n"), 3);
    assert_int_equal(r_line("a <- r\"(\\)\"\nb <- R'--{ }' }--'\nc\n"), 3);
    assert_int_equal(r_line("a;\nnotif (1)\nb\n"), 3);
}

static void assert_shell_line(const char *script, uint32_t number, bool is_end)
{
    char *text = memory_string(script);
    struct script_line line = script_find_line(text);

    assert_int_equal(line.number, number);
    assert_int_equal(line.is_end, is_end);
    free(text);
}

TEST(a_shell_command_is_found_from_its_end)
{
    assert_shell_line("", 0, false);
    assert_shell_line("a\n\nb", 3, false);
    assert_shell_line("a\nb &&\n c \\\n d\n", 2, false);
    assert_shell_line("python <<-\"END\"\nx\nEND\npython <<END\ny\nEND\n", 4, false);
    assert_shell_line("a\nfor x in y; do b; done\n", 2, false);
    assert_shell_line("while a\ndo b; done <list\n", 2, true);
    assert_shell_line("a\nfind . -name b\n", 2, false);
    assert_shell_line("python -c '\nx\n'\n", 3, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generations_share_the_maximum_or_divide_it),
        cmocka_unit_test(counters_that_are_cut_or_damaged_give_nothing_impossible),
        cmocka_unit_test(an_r_statement_goes_on_until_it_is_complete),
        cmocka_unit_test(a_shell_command_is_found_from_its_end)};

    return cmocka_run_group_tests_name("runtimes", tests, NULL, NULL);
}
