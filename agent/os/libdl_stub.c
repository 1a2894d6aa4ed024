/* Stands in for libdl.so.2 when the agent is linked, and is never loaded.
 *
 * Linked against glibc 2.34 or later, the agent would ask for a version of these functions "from
 * libc.so.6". An old loader refuses to start the program when it meets that file and they are not
 * in it. Linked against this, the agent asks for no version and no file. */
#pragma GCC visibility push(default)

void dlsym(void)
{
}

void dlerror(void)
{
}

void dlmopen(void)
{
}
