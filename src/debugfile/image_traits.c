/* What the search for debug files asks about an image. */
#include "debugfile/image.h"

int image_checksum(const struct image *image, uint64_t *checksum)
{
    _Atomic uint64_t *known = &((struct image *)image)->checksum;
    *checksum = atomic_load_explicit(known, memory_order_relaxed);
    int error = *checksum ? 0 : file_checksum(&image->file, checksum);
    if (error)
        *checksum = 0;
    else
        atomic_store_explicit(known, *checksum, memory_order_relaxed);
    return error;
}

bool image_is_debug_file(const struct image *image)
{
    struct elf_section section;
    for (uint32_t i = 1; elf_section_at(&image->elf, i, &section); i++)
        if ((section.flags & SHF_EXECINSTR) && strcmp(section.name, ".text") == 0)
            return section.type == SHT_NOBITS;
    return false;
}
