/* A library that keeps every buffer it has ever handed out, as some MPI libraries do. */
#include "program.h"

static FRAME void *freelist_grow(size_t size)
{
    return touch(malloc(size), size); /* site: freelist */
}

void *freelist_take(size_t size);
void *freelist_take(size_t size)
{
    return keep(freelist_grow(size));
}
