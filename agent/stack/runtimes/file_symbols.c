#include "agent/stack/runtimes/file_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/os/kernel.h"
#include "agent/stack/runtimes/peek.h"

/* Holds the headers and the build id. */
enum { IDENTIFYING_BYTES = 1024 };

struct file {
    const char *bytes;
    uint64_t size;
};

static bool holds(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

static const Elf64_Sym *search_table(struct file file, const Elf64_Shdr *table,
                                     const Elf64_Shdr *names, const char *name)
{
    size_t name_size = strlen(name) + 1;

    if (!holds(file, table->sh_offset, table->sh_size) ||
        !holds(file, names->sh_offset, names->sh_size))
        return NULL;

    const Elf64_Sym *symbols = (const void *)(file.bytes + table->sh_offset);
    for (uint64_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name + name_size <= names->sh_size &&
            memcmp(file.bytes + names->sh_offset + symbols[i].st_name, name, name_size) == 0)
            return &symbols[i];
    return NULL;
}

static const Elf64_Sym *search(struct file file, const char *name)
{
    const Elf64_Ehdr *header = (const void *)file.bytes;
    const Elf64_Sym *found = NULL;

    if (!holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return NULL;

    const Elf64_Shdr *sections = (const void *)(file.bytes + header->e_shoff);
    for (unsigned i = 0; i < header->e_shnum && !found; i++)
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < header->e_shnum)
            found = search_table(file, &sections[i], &sections[sections[i].sh_link], name);
    return found;
}

static bool is_loaded_at(struct file file, uintptr_t bias)
{
    char loaded[IDENTIFYING_BYTES];

    return peek(bias, loaded, sizeof loaded) && memcmp(loaded, file.bytes, sizeof loaded) == 0;
}

struct file_symbol file_symbol_find(const char *path, uintptr_t bias, const char *name)
{
    int fd = kernel_open(path[0] ? path : "/proc/self/exe", O_RDONLY);
    struct file_symbol found = {0};
    struct stat status;

    if (fd < 0)
        return found;

    struct file file = {MAP_FAILED,
                        syscall(SYS_fstat, (long)fd, &status) == 0 ? (uint64_t)status.st_size : 0};
    if (file.size >= IDENTIFYING_BYTES)
        file.bytes = kernel_mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, fd, 0);
    kernel_close(fd);
    if (file.bytes == MAP_FAILED)
        return found;

    const Elf64_Sym *symbol = !path[0] || is_loaded_at(file, bias) ? search(file, name) : NULL;
    if (symbol)
        found = (struct file_symbol){bias + symbol->st_value, symbol->st_size};
    kernel_munmap((void *)file.bytes, file.size);
    return found;
}
