#include "cli/cli.h"
int command_check(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return 1;
}
