#include "lib/symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

extern char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

static const struct {
    const char *prefix, *separator, *suffix;
} fortran_forms[] = {{"__", "_MOD_", ""}, {"", "_mp_", "_"}, {"_QM", "P", ""}};

static char *demangle_fortran(const char *symbol)
{
    for (size_t i = 0; i < ARRAY_LENGTH(fortran_forms); i++) {
        if (!text_starts_with(symbol, fortran_forms[i].prefix) ||
            !text_ends_with(symbol, fortran_forms[i].suffix))
            continue;
        const char *module = symbol + strlen(fortran_forms[i].prefix);
        const char *separator = strstr(module, fortran_forms[i].separator);
        if (!separator || separator == module)
            continue;

        const char *procedure = separator + strlen(fortran_forms[i].separator);
        int length = (int)strlen(procedure) - (int)strlen(fortran_forms[i].suffix);
        size_t size = strlen(symbol) + sizeof "::";
        if (length > 0) {
            char *name = memory_zeroed(size, 1);

            text_format(name, size, "%.*s::%.*s", (int)(separator - module), module, length,
                        procedure);
            return name;
        }
    }
    return NULL;
}

char *demangle(const char *symbol)
{
    char *bare = memory_string(symbol);
    int status;

    bare[strcspn(bare, "@")] = '\0';
    char *name = text_starts_with(bare, "_Z") ? __cxa_demangle(bare, NULL, NULL, &status)
                                              : demangle_fortran(bare);
    if (!name)
        return bare;
    free(bare);
    return name;
}
