/* Parses the ELF header and the tables of segments and sections (System V gABI, chapters 4, 5). */
#include "elf/elf.h"

#include "base/compiler.h"

/* The fields of the ELF header that locate the tables. */
struct tables {
    uint64_t segments;
    uint64_t sections;
    uint32_t segment_count;
    uint64_t section_count;
    uint32_t names_index;
};

static size_t segment_size(const struct elf *elf)
{
    return elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

static size_t section_size(const struct elf *elf)
{
    return elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

int elf_read_identity(struct reader *in, struct elf *elf)
{
    const uint8_t *identity = read_bytes(in, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return UNSPOOL_ERROR_BAD_ELF;
    if ((identity[EI_DATA] != ELFDATA2LSB && identity[EI_DATA] != ELFDATA2MSB) ||
        (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64))
        return UNSPOOL_ERROR_BAD_ELF;
    in->order = elf->order = identity[EI_DATA] == ELFDATA2MSB ? ORDER_BIG : ORDER_LITTLE;
    elf->type = read_u16(in);
    elf->machine = read_u16(in);
    elf->word_size = identity[EI_CLASS] == ELFCLASS64 ? sizeof(uint64_t) : sizeof(uint32_t);
    bool has_descriptors = arch_has_function_descriptors(elf->machine, elf->order);
    return has_descriptors ? UNSPOOL_ERROR_UNSUPPORTED_MACHINE : 0;
}

static int read_header(struct elf *elf, struct tables *tables)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    if (source_read(elf->source, elf->base, bytes, sizeof bytes) < 0)
        return UNSPOOL_ERROR_BAD_ELF;
    struct reader in = reader_over(bytes, sizeof bytes, elf->order);
    int error = elf_read_identity(&in, elf);
    if (error)
        return error;
    read_u32(&in); /* e_version */
    elf->entry = read_unsigned(&in, elf->word_size);
    tables->segments = read_unsigned(&in, elf->word_size);
    tables->sections = read_unsigned(&in, elf->word_size);
    read_u32(&in); /* e_flags */
    read_u16(&in); /* e_ehsize */
    bool has_usual_segments = read_u16(&in) == segment_size(elf);
    tables->segment_count = read_u16(&in);
    if (read_u16(&in) != section_size(elf))
        tables->sections = 0;
    tables->section_count = read_u16(&in);
    tables->names_index = read_u16(&in);
    return has_usual_segments || tables->segment_count == 0 ? 0 : UNSPOOL_ERROR_BAD_ELF;
}

static int open_range(const struct elf *elf, struct region *region, uint64_t offset, uint64_t size,
                      struct arena *arena)
{
    if (offset > UINT64_MAX - elf->base)
        return UNSPOOL_ERROR_BAD_ELF;
    int error = region_open(region, elf->source, elf->base + offset, size, elf->order, arena);
    return error == UNSPOOL_ERROR_UNREADABLE ? UNSPOOL_ERROR_BAD_ELF : error;
}

/* Returns the offset of the section's name. */
static uint32_t read_section(struct reader *in, size_t word_size, struct elf_section *section)
{
    uint32_t name = read_u32(in);
    section->type = read_u32(in);
    section->flags = read_unsigned(in, word_size);
    section->address = read_unsigned(in, word_size);
    section->offset = read_unsigned(in, word_size);
    section->size = read_unsigned(in, word_size);
    section->link = read_u32(in);
    section->info = read_u32(in);
    section->alignment = read_unsigned(in, word_size);
    read_unsigned(in, word_size); /* sh_entsize */
    return name;
}

/* Counts too large for the ELF header are kept in section 0. */
static NOINLINE void read_large_counts(const struct elf *elf, struct tables *tables)
{
    uint8_t bytes[sizeof(Elf64_Shdr)];
    bool is_needed = tables->section_count == 0 || tables->segment_count == PN_XNUM ||
                     tables->names_index == SHN_XINDEX;
    if (!is_needed || tables->sections == 0 ||
        source_read(elf->source, elf->base + tables->sections, bytes, section_size(elf)) < 0)
        return;
    struct reader in = reader_over(bytes, sizeof bytes, elf->order);
    struct elf_section first;
    read_section(&in, elf->word_size, &first);
    if (tables->section_count == 0)
        tables->section_count = first.size;
    if (tables->segment_count == PN_XNUM)
        tables->segment_count = first.info;
    if (tables->names_index == SHN_XINDEX)
        tables->names_index = first.link;
}

static int open_segments(struct elf *elf, const struct tables *tables, struct arena *arena)
{
    if (tables->segment_count == 0)
        return 0;
    elf->segment_count = tables->segment_count;
    uint64_t size = (uint64_t)elf->segment_count * segment_size(elf);
    return open_range(elf, &elf->segments, tables->segments, size, arena);
}

static NOINLINE int open_sections(struct elf *elf, const struct tables *tables, struct arena *arena)
{
    if (tables->sections == 0 || tables->section_count > UINT32_MAX)
        return 0;
    uint64_t size = tables->section_count * section_size(elf);
    int error = open_range(elf, &elf->sections, tables->sections, size, arena);
    if (error)
        return error;
    elf->section_count = (uint32_t)tables->section_count;
    struct elf_section names;
    if (!elf_section_at(elf, tables->names_index, &names))
        return 0;
    return elf_open_section(elf, &names, &elf->section_names, arena);
}

int elf_open_image(struct elf *elf, const struct source *source, uint64_t base, struct arena *arena)
{
    *elf = (struct elf){.source = source, .base = base};
    struct tables tables;
    int error = read_header(elf, &tables);
    return error ? error : open_segments(elf, &tables, arena);
}

int elf_open(struct elf *elf, const struct source *source, uint64_t base, struct arena *arena)
{
    *elf = (struct elf){.source = source, .base = base};
    struct tables tables;
    int error = read_header(elf, &tables);
    if (error)
        return error;
    read_large_counts(elf, &tables);
    error = open_segments(elf, &tables, arena);
    if (error)
        return error;
    error = open_sections(elf, &tables, arena);
    return error == UNSPOOL_ERROR_NO_MEMORY ? error : 0;
}

static struct reader segment_reader(const struct elf *elf, uint32_t index)
{
    return region_reader(&elf->segments, (uint64_t)index * segment_size(elf), segment_size(elf));
}

bool elf_segment_at(const struct elf *elf, uint32_t index, struct elf_segment *segment)
{
    struct reader in = segment_reader(elf, index);
    size_t word_size = elf->word_size;
    segment->type = read_u32(&in);
    /* The 64-bit class moves the flags up, for alignment. */
    segment->flags = word_size == sizeof(uint64_t) ? read_u32(&in) : 0;
    segment->offset = read_unsigned(&in, word_size);
    segment->address = read_unsigned(&in, word_size);
    read_unsigned(&in, word_size); /* p_paddr */
    segment->file_size = read_unsigned(&in, word_size);
    segment->memory_size = read_unsigned(&in, word_size);
    if (word_size == sizeof(uint32_t))
        segment->flags = read_u32(&in);
    segment->alignment = read_unsigned(&in, word_size);
    return !in.overrun;
}

bool elf_find_segment(const struct elf *elf, uint32_t type, struct elf_segment *segment)
{
    for (uint32_t i = 0; elf_segment_at(elf, i, segment); i++)
        if (segment->type == type)
            return true;
    return false;
}

bool elf_find_load(const struct elf *elf, uint64_t address, struct elf_segment *segment)
{
    for (uint32_t i = 0; elf_segment_at(elf, i, segment); i++)
        if (segment->type == PT_LOAD && address >= segment->address &&
            address - segment->address < segment->file_size)
            return true;
    return false;
}

bool elf_section_at(const struct elf *elf, uint32_t index, struct elf_section *section)
{
    size_t size = section_size(elf);
    struct reader in = region_reader(&elf->sections, (uint64_t)index * size, size);
    uint32_t name_offset = read_section(&in, elf->word_size, section);
    const char *name = region_string(&elf->section_names, name_offset);
    section->name = name ? name : "";
    return !in.overrun;
}

bool elf_find_section(const struct elf *elf, const char *name, struct elf_section *section)
{
    for (uint32_t i = 1; elf_section_at(elf, i, section); i++)
        if (section->type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    return false;
}

int elf_open_section(const struct elf *elf, const struct elf_section *section,
                     struct region *region, struct arena *arena)
{
    if (section->type == SHT_NOBITS)
        return UNSPOOL_ERROR_NOT_FOUND;
    if (section->flags & SHF_COMPRESSED)
        return UNSPOOL_ERROR_UNSUPPORTED;
    return open_range(elf, region, section->offset, section->size, arena);
}
