#include "agent/os/bindings.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/os/kernel.h"

struct request {
    uintptr_t library;
    const struct binding *bindings;
    size_t count;
    bool has_failed;
    uintptr_t lowest, highest; /* of the originals */
};

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *module, uint32_t type,
                                    uintptr_t address)
{
    for (const Elf64_Phdr *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            address - (module->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    return NULL;
}

/* 0 if the dynamic section has no such entry. */
static uintptr_t dynamic_value(const struct dl_phdr_info *module, int64_t tag)
{
    for (const Elf64_Phdr *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(module->dlpi_addr + segment->p_vaddr);
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the load address to these entries only where the section is writable. */
static void *dynamic_table(const struct dl_phdr_info *module, int64_t tag)
{
    uintptr_t value = dynamic_value(module, tag);

    return (void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

static int protection_of(const struct dl_phdr_info *module, uintptr_t address)
{
    const Elf64_Phdr *segment = segment_at(module, PT_LOAD, address);
    uint32_t flags = segment ? segment->p_flags : 0;

    /* The loader protects only the pages that end within the read-only part. */
    if (segment_at(module, PT_GNU_RELRO, address | (kernel_page_size - 1)))
        return PROT_READ;
    return (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) |
           (flags & PF_X ? PROT_EXEC : 0);
}

static bool overwrite(const struct dl_phdr_info *module, uintptr_t address, uintptr_t value)
{
    void *page = (void *)(address & ~(kernel_page_size - 1));
    int protection = protection_of(module, address);
    bool is_protected = !(protection & PROT_WRITE);

    if (!protection ||
        (is_protected && kernel_mprotect(page, kernel_page_size, protection | PROT_WRITE) < 0))
        return false;
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELEASE);
    if (is_protected)
        kernel_mprotect(page, kernel_page_size, protection);
    return true;
}

static const struct binding *binding_named(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->count; i++)
        if (strcmp(request->bindings[i].name, name) == 0)
            return &request->bindings[i];
    return NULL;
}

/* Only a hash table tells how many symbols there are. */
static uint32_t count_symbols(const struct dl_phdr_info *module)
{
    const uint32_t *old_table = dynamic_table(module, DT_HASH);
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = dynamic_table(module, DT_GNU_HASH);
    uint32_t last = 0;

    if (!table)
        return old_table ? old_table[1] : 0;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count;
    for (uint32_t i = 0; i < table->bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    while (last && !(chains[last - table->first_symbol] & 1))
        last++;
    return last + 1;
}

/* Changes the library's symbol table, by which the loader makes every later binding. */
static int replace_definitions(struct dl_phdr_info *module, size_t size, void *argument)
{
    struct request *request = argument;

    (void)size;
    if (!segment_at(module, PT_LOAD, request->library))
        return 0;

    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    const Elf64_Sym *end = symbols + count_symbols(module);
    for (const Elf64_Sym *symbol = symbols; symbol < end; symbol++) {
        const struct binding *binding = binding_named(request, names + symbol->st_name);
        uintptr_t original = module->dlpi_addr + symbol->st_value;

        if (!binding || symbol->st_shndx == SHN_UNDEF)
            continue;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || *binding->original) {
            request->has_failed = true;
            continue;
        }
        *binding->original = (void *)original;
        request->lowest = original < request->lowest ? original : request->lowest;
        request->highest = original > request->highest ? original : request->highest;
        request->has_failed |= !overwrite(module, (uintptr_t)&symbol->st_value,
                                          (uintptr_t)binding->replacement - module->dlpi_addr);
    }
    return 1;
}

/* A slot is a word that the loader fills with a symbol's address. */
typedef void slot_fn(const struct dl_phdr_info *module, const uintptr_t *slot, const char *name,
                     struct request *request);

static void each_slot(const struct dl_phdr_info *module, slot_fn *visit, struct request *request)
{
    static const int64_t tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);

    for (size_t i = 0; i < 2; i++) {
        const Elf64_Rela *relocations = dynamic_table(module, tables[i][0]);
        size_t count = relocations ? dynamic_value(module, tables[i][1]) / sizeof *relocations : 0;

        /* Those that need no symbol come first, and can be millions. */
        for (size_t j = i == 0 ? dynamic_value(module, DT_RELACOUNT) : 0; j < count; j++) {
            size_t symbol = ELF64_R_SYM(relocations[j].r_info);
            uintptr_t slot = module->dlpi_addr + relocations[j].r_offset;

            if (symbol && slot % sizeof slot == 0)
                visit(module, (const uintptr_t *)slot, names + symbols[symbol].st_name, request);
        }
    }
}

static void rebind_slot(const struct dl_phdr_info *module, const uintptr_t *slot, const char *name,
                        struct request *request)
{
    const struct binding *binding =
        *slot >= request->lowest && *slot <= request->highest ? binding_named(request, name) : NULL;

    if (binding && *slot == (uintptr_t)*binding->original)
        request->has_failed |= !overwrite(module, (uintptr_t)slot, (uintptr_t)binding->replacement);
}

static int rebind_module(struct dl_phdr_info *module, size_t size, void *request)
{
    (void)size;
    each_slot(module, rebind_slot, request);
    return 0;
}

bool bindings_replace_exports(uintptr_t library, const struct binding *bindings, size_t count)
{
    struct request request = {library, bindings, count, .lowest = UINTPTR_MAX};

    dl_iterate_phdr(replace_definitions, &request);
    if (request.highest)
        dl_iterate_phdr(rebind_module, &request);
    return !request.has_failed;
}

static void replace_import(const struct dl_phdr_info *module, const uintptr_t *slot,
                           const char *name, struct request *request)
{
    const struct binding *binding = binding_named(request, name);

    if (binding && *binding->original)
        overwrite(module, (uintptr_t)slot, (uintptr_t)binding->replacement);
}

static int replace_imports(struct dl_phdr_info *module, size_t size, void *argument)
{
    struct request *request = argument;

    (void)size;
    if (!segment_at(module, PT_LOAD, request->library))
        return 0;
    each_slot(module, replace_import, request);
    return 1;
}

void bindings_replace_imports(uintptr_t library, const struct binding *bindings, size_t count)
{
    dl_iterate_phdr(replace_imports, &(struct request){library, bindings, count});
}
