/* Reads fat headers and load commands (<mach-o/fat.h> and <mach-o/loader.h>). */
#include "macho/macho.h"

#include "arch.h"
#include "unspool/base.h"

#include <elf.h>

#define FAT_MAGIC UINT32_C(0xcafebabe)
#define FAT_MAGIC_64 UINT32_C(0xcafebabf)
#define MH_MAGIC UINT32_C(0xfeedface)
#define MH_MAGIC_64 UINT32_C(0xfeedfacf)
#define SECTION_HAS_INSTRUCTIONS UINT32_C(0x80000400)

enum {
    FAT_HEADER_SIZE = 8,
    FAT_ENTRY_SIZE = 20,
    FAT_ENTRY_SIZE_64 = 32,
    HEADER_SIZE = 28,
    HEADER_SIZE_64 = 32,
    COMMAND_HEADER_SIZE = 8,
    NAME_SIZE = 16,

    LC_SEGMENT = 0x1,
    LC_SYMTAB = 0x2,
    LC_SEGMENT_64 = 0x19,
    LC_UUID = 0x1b,
    LC_FUNCTION_STARTS = 0x26,

    CPU_IS_64_BIT = 1 << 24,
    CPU_X86 = 7,
    CPU_ARM = 12,
    CPU_SUBTYPE_MASK = 0xffffff, /* The rest are capabilities. */
};

static const struct {
    char name[8];
    uint32_t cpu;
    uint32_t subtype;
    unsigned machine;
} cpus[] = {
    {"x86_64", CPU_X86 | CPU_IS_64_BIT, 3, EM_X86_64},
    {"x86_64h", CPU_X86 | CPU_IS_64_BIT, 8, EM_X86_64},
    {"i386", CPU_X86, 3, EM_386},
    {"arm64", CPU_ARM | CPU_IS_64_BIT, 0, EM_AARCH64},
    {"arm64e", CPU_ARM | CPU_IS_64_BIT, 2, EM_AARCH64},
    {"armv7", CPU_ARM, 9, EM_ARM},
};

bool macho_slice_is_named(const struct macho_slice *slice, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        if (cpus[i].cpu == slice->cpu && cpus[i].subtype == slice->cpu_subtype)
            return strcmp(cpus[i].name, name) == 0;
    return false;
}

unsigned macho_slice_machine(const struct macho_slice *slice)
{
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        if (cpus[i].cpu == slice->cpu)
            return cpus[i].machine;
    return 0;
}

/* A fat header is big-endian, whatever its slices are. */
static struct reader fat_reader(const struct source *source, uint64_t offset, uint8_t *bytes,
                                size_t size)
{
    return source_read(source, offset, bytes, size) ? reader_failed()
                                                    : reader_over(bytes, size, ORDER_BIG);
}

bool macho_slice_at(const struct source *source, uint32_t index, struct macho_slice *slice)
{
    uint8_t bytes[FAT_ENTRY_SIZE_64];
    struct reader in = fat_reader(source, 0, bytes, FAT_HEADER_SIZE);
    uint32_t magic = read_u32(&in);
    uint32_t count = read_u32(&in);
    *slice = (struct macho_slice){.size = source->size};
    if ((magic != FAT_MAGIC && magic != FAT_MAGIC_64) || count > MACHO_SLICES_MAX)
        return index == 0;

    size_t entry_size = magic == FAT_MAGIC ? FAT_ENTRY_SIZE : FAT_ENTRY_SIZE_64;
    size_t word_size = magic == FAT_MAGIC ? sizeof(uint32_t) : sizeof(uint64_t);
    in = fat_reader(source, FAT_HEADER_SIZE + (uint64_t)index * entry_size, bytes, entry_size);
    slice->cpu = read_u32(&in);
    slice->cpu_subtype = read_u32(&in) & CPU_SUBTYPE_MASK;
    slice->offset = read_unsigned(&in, word_size);
    slice->size = read_unsigned(&in, word_size);
    return index < count && !in.overrun;
}

static void read_section(struct reader *in, size_t word_size, uint64_t base,
                         struct object_section *section, struct arena *arena)
{
    const uint8_t *name = read_bytes(in, 2 * NAME_SIZE); /* Its own, and its segment's. */
    section->name = name ? arena_copy_string(arena, (const char *)name, NAME_SIZE) : "";
    section->address = read_unsigned(in, word_size);
    section->size = read_unsigned(in, word_size);
    uint32_t offset = read_u32(in);
    section->offset = base + offset;
    section->stored_size = offset ? section->size : 0;
    read_bytes(in, 3 * sizeof(uint32_t)); /* Its alignment and relocations. */
    section->is_code = read_u32(in) & SECTION_HAS_INSTRUCTIONS;
    read_bytes(in, sizeof(uint32_t) + word_size); /* Reserved. */
}

/* Returns false if there is no memory. */
static bool read_segment(struct reader *in, struct macho *macho, uint64_t base, struct arena *arena)
{
    const uint8_t *name = read_bytes(in, NAME_SIZE);
    uint64_t address = read_unsigned(in, macho->word_size);
    macho->end = max_u64(macho->end, address + read_unsigned(in, macho->word_size));
    if (name && memcmp(name, "__TEXT", sizeof "__TEXT") == 0)
        macho->start = address;
    /* Its place in the file, and its protections. */
    read_bytes(in, 2 * (macho->word_size + sizeof(uint32_t)));
    uint32_t count = read_u32(in);
    read_u32(in); /* Flags. */
    for (; count > 0 && !in->overrun; count--) {
        struct object_section *section = vector_add(&macho->sections, sizeof *section, arena);
        if (section)
            read_section(in, macho->word_size, base, section, arena);
        if (!section || !section->name)
            return false;
    }
    return true;
}

static struct macho_table read_table(struct reader *in, uint64_t base, uint64_t item_size)
{
    uint64_t offset = base + read_u32(in);
    return (struct macho_table){offset, read_u32(in) * item_size};
}

static int read_command(struct reader *commands, struct macho *macho, uint64_t base,
                        struct arena *arena)
{
    uint32_t type = read_u32(commands);
    struct reader in = read_block(commands, (uint64_t)read_u32(commands) - COMMAND_HEADER_SIZE);
    if (type == LC_SEGMENT || type == LC_SEGMENT_64) {
        if (!read_segment(&in, macho, base, arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    } else if (type == LC_SYMTAB) {
        macho->symbols = read_table(&in, base, sizeof(uint64_t) + macho->word_size);
        macho->strings = read_table(&in, base, 1);
    } else if (type == LC_FUNCTION_STARTS) {
        macho->function_starts = read_table(&in, base, 1);
    } else if (type == LC_UUID && reader_left(&in) >= MACHO_UUID_SIZE) {
        macho->has_uuid = true;
        memcpy(macho->uuid, in.at, MACHO_UUID_SIZE);
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_DATA : 0;
}

int macho_open(struct macho *macho, const struct source *source, uint64_t base, struct arena *arena)
{
    uint8_t bytes[HEADER_SIZE] = {0};
    struct reader in = reader_over(bytes, sizeof bytes, ORDER_LITTLE);
    uint32_t magic = source_read(source, base, bytes, sizeof bytes) == 0 ? read_u32(&in) : 0;
    if (magic != MH_MAGIC && magic != MH_MAGIC_64)
        return UNSPOOL_ERROR_NOT_FOUND;
    *macho = (struct macho){.source = source};
    macho->word_size = magic == MH_MAGIC ? sizeof(uint32_t) : sizeof(uint64_t);
    macho->cpu = read_u32(&in);
    macho->cpu_subtype = read_u32(&in) & CPU_SUBTYPE_MASK;
    read_u32(&in); /* The kind of file. */
    uint32_t count = read_u32(&in);

    uint64_t commands = base + (magic == MH_MAGIC ? HEADER_SIZE : HEADER_SIZE_64);
    int error = source_reader(source, commands, read_u32(&in), ORDER_LITTLE, arena, &in);
    for (; !error && count > 0; count--)
        error = read_command(&in, macho, base, arena);
    return error;
}
