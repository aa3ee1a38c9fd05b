/* Gives the DWARF parsers their sections, from a module's file and the others that it leads to. */
#include "symbol/binary.h"

#include "symbol/elf_sections.h"
#include "symbol/object_file.h"

static struct binary *binary_of(struct dwarf_context *context)
{
    return CONTAINER_OF(context, struct binary, context);
}

static void relocations_apply(struct dwarf *dwarf, const struct elf *elf, const uint64_t *placement,
                              const uint32_t numbers[DEBUG_SECTION_COUNT])
{
    struct elf_section header;
    for (uint32_t i = 1; elf_section_at(elf, i, &header); i++) {
        if (header.type != SHT_REL && header.type != SHT_RELA)
            continue;
        for (size_t which = 0; which < DEBUG_SECTION_COUNT; which++) {
            struct section *section = &dwarf->sections[which];
            if (numbers[which] != header.info || section->size == 0)
                continue;
            int error = object_relocate(elf, placement, &header, section);
            if (error)
                *section = (struct section){.size = section->size, .error = error};
        }
    }
}

/* Returns NULL if the file has no DWARF. `placement` is NULL but for an object file. */
static struct dwarf *dwarf_open(struct dwarf_context *context, const struct elf *elf, bool is_split,
                                const uint64_t *placement)
{
    /* Type units get sections of their own, in groups or ahead of the one with the code. */
    uint32_t numbers[DEBUG_SECTION_COUNT] = {0};
    struct elf_section header;
    for (uint32_t i = 1; elf_section_at(elf, i, &header); i++)
        for (size_t which = 0; which < DEBUG_SECTION_COUNT; which++)
            if (!(header.flags & SHF_GROUP) &&
                section_is_named(&header, dwarf_section_names[which], is_split))
                numbers[which] = i;
    if (!numbers[DEBUG_INFO] && !numbers[DEBUG_STR])
        return NULL;

    struct dwarf *dwarf = arena_allocate(context->arena, sizeof *dwarf);
    if (!dwarf) {
        dwarf_note(context, UNSPOOL_ERROR_NO_MEMORY, "DWARF");
        return NULL;
    }
    dwarf->context = context;
    for (size_t which = 0; which < DEBUG_SECTION_COUNT; which++)
        if (numbers[which] && elf_section_at(elf, numbers[which], &header))
            section_from_elf(&dwarf->sections[which], elf, &header, context->arena);
    if (placement)
        relocations_apply(dwarf, elf, placement, numbers);
    return dwarf;
}

/* Takes the result of a search for a file. */
static struct dwarf *dwarf_adopt(struct binary *binary, int error, struct image *image,
                                 bool is_split)
{
    if (error_is_transient(error))
        dwarf_note(&binary->context, error, "a debug file");
    if (error)
        return NULL;
    image->next = binary->images;
    binary->images = image;
    return dwarf_open(&binary->context, &image->elf, is_split, NULL);
}

static struct dwarf *supplement_open(struct dwarf_context *context)
{
    struct binary *binary = binary_of(context);
    struct image *image = NULL;
    int error =
        origin_find_supplement(&binary->origin, binary->dwarf_elf, binary->dwarf_path, &image);
    return dwarf_adopt(binary, error, image, false);
}

static struct dwarf *package_open(struct dwarf_context *context)
{
    struct binary *binary = binary_of(context);
    struct image *image = NULL;
    int error = origin_find_package(&binary->origin, binary->dwarf_path, &image);
    return dwarf_adopt(binary, error, image, true);
}

static struct dwarf *split_open(struct dwarf_context *context, const char *folder, const char *name,
                                unsigned *place)
{
    struct binary *binary = binary_of(context);
    struct image *image = NULL;
    int error = origin_find_split(&binary->origin, folder, name, place, &image);
    return dwarf_adopt(binary, error, image, true);
}

static const struct dwarf_opener opener = {supplement_open, package_open, split_open};

/* A debug file keeps the headers of the code sections, though not their bytes. */
static void code_find(struct dwarf_context *context, const struct elf *elf,
                      const uint64_t *placement)
{
    context->code_start = UINT64_MAX;
    struct elf_section section;
    for (uint32_t i = 1; elf_section_at(elf, i, &section); i++) {
        if (!(section.flags & SHF_EXECINSTR) || section.size == 0)
            continue;
        uint64_t start = placement ? placement[i] : section.address;
        context->code_start = min_u64(context->code_start, start);
        context->code_end = max_u64(context->code_end, start + section.size);
    }
}

static bool dwarf_take(struct binary *binary, const struct elf *elf, const char *path)
{
    struct dwarf_context *context = &binary->context;
    /* Relocation writes to the sections, so they must be copies. */
    bool is_object = elf->type == ET_REL && elf->source->read;
    const uint64_t *placement = is_object ? object_place(elf, context->arena) : NULL;
    if (is_object && !placement) {
        dwarf_note(context, UNSPOOL_ERROR_NO_MEMORY, "DWARF");
        return false;
    }
    struct dwarf *dwarf = dwarf_open(context, elf, false, placement);
    if (!dwarf || dwarf->sections[DEBUG_INFO].size == 0)
        return false;

    binary->dwarf = dwarf;
    binary->dwarf_elf = elf;
    binary->dwarf_path = path;
    context->opener = &opener;
    code_find(context, elf, placement);
    return true;
}

struct dwarf *binary_dwarf(struct binary *binary)
{
    const struct origin *origin = &binary->origin;
    struct dwarf_context *context = &binary->context;
    if (binary->sought_dwarf)
        return binary->dwarf;

    if (!origin->elf || !dwarf_take(binary, origin->elf, origin->opened)) {
        const struct image *debug_file;
        int error = tables_debug_file(&binary->tables, origin, &debug_file);
        if (!error)
            dwarf_take(binary, &debug_file->elf, debug_file->path);
        else if (error_is_transient(error))
            dwarf_note(context, error, "the debug file");
        else if (origin->elf && origin->elf->section_count == 0)
            dwarf_note(context, UNSPOOL_ERROR_BAD_ELF, "the table of sections");
    }
    binary->sought_dwarf = binary->dwarf || !error_is_transient(context->trouble);
    return binary->dwarf;
}
