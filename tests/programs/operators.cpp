// Every form of operator new and delete. Built as a program and as a library, with OWN_OPERATORS
// or without.
#include <cstdint>
#include <new>

#include "program.h"

static const auto wide = static_cast<std::align_val_t>(256);
static volatile size_t too_much = size_t{1} << 60;
static size_t own_calls;

#ifdef OWN_OPERATORS
FRAME void *operator new(size_t size)
{
    own_calls++;
    return keep(malloc(size));
}

FRAME void operator delete(void *block) noexcept
{
    free(block);
}

FRAME void operator delete(void *block, size_t) noexcept
{
    free(block);
}
#endif

static void *aligned(void *block)
{
    CHECK(block && reinterpret_cast<uintptr_t>(keep(block)) % static_cast<size_t>(wide) == 0);
    return block;
}

static void hold_eight(size_t size)
{
    keep(operator new(size)); /* site: plain */
    keep(operator new[](size));
    keep(operator new(size, std::nothrow));
    keep(operator new[](size, std::nothrow));
    aligned(operator new(size, wide));
    aligned(operator new[](size, wide));
    aligned(operator new(size, wide, std::nothrow));
    aligned(operator new[](size, wide, std::nothrow));
}

// All are live at once, since a block that took another's address would hide a missed delete.
static void release_twelve(size_t size)
{
    void *blocks[12];

    for (int i = 0; i < 6; i += 2) {
        blocks[i] = keep(operator new(size));
        blocks[i + 1] = keep(operator new[](size));
        blocks[i + 6] = keep(operator new(size, wide));
        blocks[i + 7] = keep(operator new[](size, wide));
    }
    operator delete(blocks[0]);
    operator delete[](blocks[1]);
    operator delete(blocks[2], size);
    operator delete[](blocks[3], size);
    operator delete(blocks[4], std::nothrow);
    operator delete[](blocks[5], std::nothrow);
    operator delete(blocks[6], wide);
    operator delete[](blocks[7], wide);
    operator delete(blocks[8], size, wide);
    operator delete[](blocks[9], size, wide);
    operator delete(blocks[10], wide, std::nothrow);
    operator delete[](blocks[11], wide, std::nothrow);
}

// Holds 8 x 10,000 x 1 KiB in the end.
static void forms()
{
    for (int i = 0; i < 10000; i++)
        hold_eight(1024);
    release_twelve(4 * MIB);
    printf("%zu calls of its own operator\n", own_calls);
}

static FRAME void ask_too_much()
{
    try {
        keep(operator new(too_much)); /* site: refused */
    } catch (const std::bad_alloc &) {
        puts("caught");
    }
}

static void handler_gives_up()
{
    std::set_new_handler([] {
        static int calls;

        puts("handler");
        if (++calls == 3)
            std::set_new_handler(nullptr);
    });
    ask_too_much();
}

static void handler_exits()
{
    std::set_new_handler([] { exit(0); });
    ask_too_much();
}

static void returns_null()
{
    CHECK(!keep(operator new[](too_much, std::nothrow)));
}

extern "C" int operators_main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"forms", forms},
                                         {"throws", ask_too_much},
                                         {"handler-gives-up", handler_gives_up},
                                         {"handler-exits", handler_exits},
                                         {"returns-null", returns_null}};

    return play(argc, argv, scenarios, LENGTH(scenarios));
}

int main(int argc, char **argv)
{
    return operators_main(argc, argv);
}
