/* Where bash is in its script. It keeps the script on descriptor 255, and before it starts a
 * command it moves that descriptor to the command's end, where it stays until the command is over.
 */
#ifndef MALT_DUMP_INSPECT_SCRIPT_H
#define MALT_DUMP_INSPECT_SCRIPT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { SCRIPT_PATH_SIZE = 512 };

/* The end of the command that started this child of the shell. 0 if the shell has no such script,
 * or may not be waiting for the child. */
uint64_t script_read_position(pid_t shell, pid_t child, char path[SCRIPT_PATH_SIZE]);

struct script_line {
    uint32_t number; /* on which the command begins; 0 if it is not known */
    bool is_end;     /* it is a loop or the like, and this is its last line instead */
};

/* Of the command that ends where this text does. */
struct script_line script_find_line(char *text);

/* The same, from the file. */
struct script_line script_read_line(const char *path, uint64_t position);

#endif
