/* Reads a loaded ELF file by address, from memory or from the file. */
#include "elf/layout.h"

int module_open_image(const struct module_layout *layout, struct elf *elf,
                      const struct source *memory, struct arena *arena)
{
    int error =
        layout->header ? elf_open_image(elf, memory, layout->header, arena) : UNSPOOL_ERROR_BAD_ELF;
    if (error || !layout->segments)
        return error;
    return region_open(&elf->segments, memory, layout->segments, elf->segments.size, elf->order,
                       arena);
}

int elf_read_loaded(const struct elf *elf, uint64_t address, void *buffer, size_t size)
{
    struct elf_segment load;
    if (!elf_find_load(elf, address, &load) ||
        !range_fits(address - load.address, size, load.file_size))
        return UNSPOOL_ERROR_UNREADABLE;
    return source_read(elf->source, elf->base + load.offset + (address - load.address), buffer,
                       size);
}
