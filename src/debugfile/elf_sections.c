/* Reads the two kinds of compression header: the gABI's, and GNU's older .zdebug. */
#include "debugfile/elf_sections.h"

enum {
    COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack. */
    ZDEBUG_HEADER_SIZE = 12
};

static bool is_zdebug(const char *name)
{
    return name[0] == '.' && name[1] == 'z';
}

bool section_is_named(const struct elf_section *header, const char *name, bool is_split)
{
    if (header->type == SHT_NOBITS || (header->flags & SHF_ALLOC) || header->name[0] != '.')
        return false;
    const char *stem = header->name + (is_zdebug(header->name) ? 2 : 1);
    size_t length = strlen(name + 1);
    if (strlen(stem) < length || memcmp(stem, name + 1, length) != 0)
        return false;
    /* A package's index has no suffix. */
    return is_split ? strcmp(stem + length, ".dwo") == 0 || strcmp(stem, "debug_cu_index") == 0
                    : stem[length] == '\0';
}

static int read_gabi_header(struct reader *in, struct section *section, size_t word_size)
{
    uint32_t type = read_u32(in);
    read_bytes(in, word_size - sizeof type); /* ch_reserved */
    uint64_t size = read_unsigned(in, word_size);
    read_unsigned(in, word_size); /* ch_addralign */
    if (in->overrun)
        return UNSPOOL_ERROR_BAD_ELF;
    if (type != ELFCOMPRESS_ZLIB && type != COMPRESS_ZSTD)
        return UNSPOOL_ERROR_UNSUPPORTED;
    section_set_compression(section, type == COMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB,
                            reader_offset(in), size);
    return 0;
}

static int read_zdebug_header(struct reader *in, struct section *section)
{
    const uint8_t *magic = read_bytes(in, 4);
    in->order = ORDER_BIG;
    uint64_t size = read_u64(in);
    if (in->overrun || memcmp(magic, "ZLIB", 4) != 0)
        return UNSPOOL_ERROR_BAD_ELF;
    section_set_compression(section, COMPRESSION_ZLIB, ZDEBUG_HEADER_SIZE, size);
    return 0;
}

void section_from_elf(struct section *section, const struct elf *elf,
                      const struct elf_section *header, struct arena *arena)
{
    section_init(section, elf->source, elf->base + header->offset, header->size, elf->order, arena);
    if (!(header->flags & SHF_COMPRESSED) && !is_zdebug(header->name))
        return;

    uint8_t bytes[sizeof(Elf64_Chdr)];
    size_t size = (size_t)min_u64(sizeof bytes, header->size);
    section->error = source_read(elf->source, section->stored_offset, bytes, size);
    if (section->error)
        return;
    struct reader in = reader_over(bytes, size, elf->order);
    section->error = header->flags & SHF_COMPRESSED ? read_gabi_header(&in, section, elf->word_size)
                                                    : read_zdebug_header(&in, section);
}

int section_load(const struct elf *elf, const char *name, struct region *bytes, struct arena *arena)
{
    struct elf_section header;
    for (uint32_t i = 1; elf_section_at(elf, i, &header); i++) {
        if (!section_is_named(&header, name, false))
            continue;
        struct section *section = arena_allocate(arena, sizeof *section);
        if (!section)
            return UNSPOOL_ERROR_NO_MEMORY;
        section_from_elf(section, elf, &header, arena);
        if (!section_fill(section, 0, section->size))
            return section->error;
        *bytes = region_over(section->bytes, (size_t)section->size, elf->order);
        return 0;
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}
