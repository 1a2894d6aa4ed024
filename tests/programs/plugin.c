/* A library for awkward_loader. */
#include <dlfcn.h>

#include "program.h"

void plugin_allocate(void);
void plugin_release(void *block);
void plugin_open_sibling(void);
void plugin_run(const char *name);

static __thread char scratch[20000];

__attribute__((constructor)) static void allocate_while_loading(void)
{
    free(touch(malloc(MIB), 1));
}

void plugin_allocate(void)
{
    touch(scratch, sizeof scratch);
    free(touch(malloc(2 * MIB), 1));
}

void plugin_release(void *block)
{
    free(block);
}

void plugin_open_sibling(void)
{
    void *sibling = keep(dlopen("$ORIGIN/libfreelist.so", RTLD_NOW));

    puts(sibling ? "found its sibling" : dlerror());
}

void plugin_run(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);

    CHECK(library);
    free(((void *(*)(void))dlsym(library, "take"))());
    dlclose(library);
}
