/* Gives the DWARF parsers their sections, from a module's file and the others that it leads to. */
#include "dwarf/source.h"

#include "debugfile/elf_sections.h"
#include "debugfile/formats.h"
#include "debugfile/object_file.h"
#include "macho/macho.h"
#include "pe/pe.h"

enum {
    START_UP_CODE_SIZE = 256,
    MACHO_NAME_LENGTH = 16,
};

struct module_dwarf {
    struct dwarf_context context;
    struct name_query *query;
    const struct image *image; /* The file that has .debug_info. */
    struct dwarf *dwarf;
};

static struct module_dwarf *module_of(struct dwarf_context *context)
{
    return CONTAINER_OF(context, struct module_dwarf, context);
}

static struct dwarf *dwarf_create(struct dwarf_context *context)
{
    struct dwarf *dwarf = arena_allocate(context->arena, sizeof *dwarf);
    if (dwarf)
        dwarf->context = context;
    else
        dwarf_note(context, UNSPOOL_ERROR_NO_MEMORY, "DWARF");
    return dwarf;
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
static struct dwarf *elf_dwarf_open(struct dwarf_context *context, const struct elf *elf,
                                    bool is_split, const uint64_t *placement)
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

    struct dwarf *dwarf = dwarf_create(context);
    if (!dwarf)
        return NULL;
    for (size_t which = 0; which < DEBUG_SECTION_COUNT; which++)
        if (numbers[which] && elf_section_at(elf, numbers[which], &header))
            section_from_elf(&dwarf->sections[which], elf, &header, context->arena);
    if (placement)
        relocations_apply(dwarf, elf, placement, numbers);
    return dwarf;
}

static void code_add(struct dwarf_context *context, const struct object_section *section)
{
    if (!section->is_code || section->size == 0)
        return;
    bool is_first = context->code_end == 0;
    context->code_start =
        is_first ? section->address : min_u64(context->code_start, section->address);
    context->code_end = max_u64(context->code_end, section->address + section->size);
}

/* PE has ELF's names. Mach-O has "__" for their dot, and cuts them short. */
static bool is_foreign_name(const char *name, const char *elf_name)
{
    if (name[0] == '_' && name[1] == '_')
        return strncmp(name + 2, elf_name + 1, MACHO_NAME_LENGTH - 2) == 0;
    return strcmp(name, elf_name) == 0;
}

struct dwarf *dwarf_open_sections(struct dwarf_context *context, const struct source *source,
                                  const struct vector *sections)
{
    struct dwarf *dwarf = dwarf_create(context);
    const struct object_section *all = sections->items;
    for (size_t i = 0; dwarf && i < sections->count; i++) {
        code_add(context, &all[i]);
        for (size_t which = 0; which < DEBUG_SECTION_COUNT; which++)
            if (is_foreign_name(all[i].name, dwarf_section_names[which]))
                section_init(&dwarf->sections[which], source, all[i].offset, all[i].stored_size,
                             ORDER_LITTLE, context->arena);
    }
    return dwarf && dwarf->sections[DEBUG_INFO].size > 0 ? dwarf : NULL;
}

/* Takes the result of a search for a file. */
static struct dwarf *part_adopt(struct dwarf_context *context, int error, struct image *image,
                                bool is_split)
{
    if (error_is_transient(error))
        dwarf_note(context, error, "a debug file");
    image = query_keep(module_of(context)->query, error, image);
    return image ? elf_dwarf_open(context, &image->elf, is_split, NULL) : NULL;
}

static struct dwarf *supplement_open(struct dwarf_context *context)
{
    const struct module_dwarf *module = module_of(context);
    struct image *image = NULL;
    int error = files_find_supplement(&module->query->files, module->image, &image);
    return part_adopt(context, error, image, false);
}

static struct dwarf *package_open(struct dwarf_context *context)
{
    const struct module_dwarf *module = module_of(context);
    struct image *image = NULL;
    int error = files_find_package(&module->query->files, module->image->path, &image);
    return part_adopt(context, error, image, true);
}

static struct dwarf *split_open(struct dwarf_context *context, const char *folder, const char *name,
                                unsigned *place)
{
    for (;;) {
        struct image *image = NULL;
        int error =
            files_find_built(&module_of(context)->query->files, folder, name, place, &image);
        if (error)
            return part_adopt(context, error, NULL, true);
        error = image_read_elf(image, &image->file.source, 0);
        if (!error)
            return part_adopt(context, 0, image, true);
        image_close(image);
        if (error_is_transient(error))
            return part_adopt(context, error, NULL, true);
    }
}

static const struct dwarf_opener opener = {supplement_open, package_open, split_open};

static struct dwarf *image_dwarf_open(struct dwarf_context *context, const struct image *image)
{
    if (image->pe || image->macho)
        return dwarf_open_sections(context, &image->file.source,
                                   image->pe ? &image->pe->sections : &image->macho->sections);
    /* Relocation writes to the sections, so they must be copies. */
    const struct elf *elf = &image->elf;
    const uint64_t *placement = image->placement;
    if (elf->type == ET_REL && elf->source->read && !placement &&
        !(placement = object_place(elf, context->arena))) {
        dwarf_note(context, UNSPOOL_ERROR_NO_MEMORY, "DWARF");
        return NULL;
    }
    struct dwarf *dwarf = elf_dwarf_open(context, elf, false, placement);
    if (!dwarf || dwarf->sections[DEBUG_INFO].size == 0)
        return NULL;

    /* A debug file keeps the headers of the code sections, though not their bytes. */
    struct object_section section;
    for (uint32_t i = 1; image_section_at(image, i, &section); i++) {
        section.address = placement ? placement[i] : section.address;
        code_add(context, &section);
    }
    context->opener = &opener;
    return dwarf;
}

static bool module_take(struct module_dwarf *module, const struct image *image)
{
    module->image = image;
    module->dwarf = image ? image_dwarf_open(&module->context, image) : NULL;
    if (image)
        dwarf_report(&module->context, image->path, module->query);
    return module->dwarf != NULL;
}

static void *module_open(struct name_query *query)
{
    struct module_dwarf *module = query_allocate(query, sizeof *module);
    if (!module)
        return NULL;
    module->context.arena = &query->arena;
    module->query = query;
    const struct image *own = query->files.image;
    if (module_take(module, own) ||
        (!(own && own->pdb) && module_take(module, query_debug_file(query))))
        return module;
    if (own && image_is_elf(own) && own->elf.section_count == 0 && !module->image)
        query_note(query, UNSPOOL_ERROR_BAD_ELF, query->files.path, "the table of sections");
    return NULL;
}

/* Every main thread's stack ends in the C library's _start, which seldom has DWARF. */
static bool is_start_up_code(const struct module_dwarf *module, struct name_query *query)
{
    struct function_symbol symbol;
    return query->address - module->image->elf.entry < START_UP_CODE_SIZE &&
           query->find_symbol(query, &symbol) && strcmp(symbol.name, "_start") == 0;
}

static void module_find_calls(void *state, struct name_query *query)
{
    struct module_dwarf *module = state;
    module->context.keeps_paths = query_has_flag(query, UNSPOOL_SYMBOLIZER_VERBATIM_PATHS);
    dwarf_find_calls(module->dwarf, query->address, !is_start_up_code(module, query), query);
    bool is_own = module->image == query->files.image;
    dwarf_report(&module->context, is_own ? query->files.path : module->image->path, query);
}

const struct name_source dwarf_source = {.open = module_open, .find_calls = module_find_calls};
