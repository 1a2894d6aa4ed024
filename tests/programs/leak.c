/* leak [TOTAL [MS_PER_MIB [TABLE [BLOCK_BYTES [HOLD_AT]]]]]: loads a table, and then leaks. */
#include "program.h"

static FRAME void load_table(size_t size)
{
    touch(malloc(size), size); /* site: table */
}

static FRAME void remember(size_t size)
{
    touch(malloc(size), size); /* site: leak */
}

int main(int argc, char **argv)
{
    size_t total = argument(argc, argv, 1, 1000);
    size_t block = argument(argc, argv, 4, 64 << 10);

    load_table(argument(argc, argv, 3, 10) * MIB + 1);
    for (size_t leaked = 1; leaked <= total; leaked++) {
        for (size_t bytes = 0; bytes < MIB; bytes += block)
            remember(block); /* site: step */
        pause_ms(argument(argc, argv, 2, 30));
        if (leaked == argument(argc, argv, 5, total))
            hold();
    }
    puts("finished");
    return 0;
}
