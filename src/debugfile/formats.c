/* Tells the formats of files apart, and answers the same questions of each. */
#include "debugfile/formats.h"

#include "debugfile/object_file.h"
#include "host.h"
#include "macho/symbols.h"
#include "pe/msf.h"

static void identity_set(struct image *image, const uint8_t *id, uint8_t size, uint8_t word_size)
{
    image->build_id.size = size;
    memcpy(image->build_id.bytes, id, size);
    image->word_size = word_size;
}

static int elf_slice_read(struct image *image)
{
    int error = image_read_elf(image, &image->file.source, 0);
    if (error || image->elf.type != ET_REL)
        return error;
    image->placement = object_place(&image->elf, &image->arena);
    return image->placement ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

static NOINLINE int foreign_slice_read(struct image *image, uint64_t base)
{
    const struct source *source = &image->file.source;
    union {
        struct macho macho;
        struct pe pe;
        struct msf pdb;
    } *as = arena_allocate(&image->arena, sizeof *as);
    if (!as)
        return UNSPOOL_ERROR_NO_MEMORY;

    int error = macho_open(&as->macho, source, base, &image->arena);
    if (!error) {
        image->macho = &as->macho;
        identity_set(image, as->macho.uuid, as->macho.has_uuid ? MACHO_UUID_SIZE : 0,
                     as->macho.word_size);
    }
    if (error == UNSPOOL_ERROR_NOT_FOUND && !(error = pe_open(&as->pe, source, &image->arena))) {
        image->pe = &as->pe;
        identity_set(image, as->pe.pdb_id, as->pe.pdb_path ? PDB_ID_SIZE : 0, as->pe.word_size);
    }
    if (error == UNSPOOL_ERROR_NOT_FOUND && !(error = msf_open(&as->pdb, source, &image->arena))) {
        image->pdb = &as->pdb;
        identity_set(image, as->pdb.pdb_id, PDB_ID_SIZE, as->pdb.word_size);
    }
    if (error == UNSPOOL_ERROR_UNREADABLE)
        return UNSPOOL_ERROR_BAD_DATA;
    return error == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_BAD_ELF : error;
}

int image_read_slice(struct image *image, uint32_t position)
{
    int error = position == 0 ? elf_slice_read(image) : UNSPOOL_ERROR_BAD_ELF;
    if (error != UNSPOOL_ERROR_BAD_ELF)
        return error;
    memset(&image->elf, 0, sizeof image->elf);
    struct macho_slice slice;
    if (!macho_slice_at(&image->file.source, position, &slice))
        return position == 0 ? UNSPOOL_ERROR_BAD_DATA : UNSPOOL_ERROR_NOT_FOUND;
    return foreign_slice_read(image, slice.offset);
}

/* `cpu_name` may be NULL. */
static NOINLINE int slice_choose(struct image *image, const struct build_id *id,
                                 const char *cpu_name)
{
    uint32_t chosen = cpu_name ? MACHO_SLICES_MAX : 0;
    struct macho_slice slice;
    for (uint32_t i = MACHO_SLICES_MAX; i-- > 0;) {
        if (!macho_slice_at(&image->file.source, i, &slice))
            continue;
        if (id->size && image_read_slice(image, i) == 0 && build_id_equal(id, &image->build_id))
            return 0;
        if (cpu_name ? macho_slice_is_named(&slice, cpu_name)
                     : macho_slice_machine(&slice) == HOST_ARCH.machine)
            chosen = i;
    }
    return image_read_slice(image, chosen);
}

/* Opens the part of a path before its last colon. */
static NOINLINE int stem_open(const char *path, const char *colon, struct image **image)
{
    struct arena scratch = {0};
    const char *stem = arena_copy_string(&scratch, path, (size_t)(colon - path));
    int error = stem ? image_open_file(stem, image) : UNSPOOL_ERROR_NO_MEMORY;
    arena_release(&scratch);
    return error;
}

/* On macOS the sanitizers put the CPU after every path, even that of a file with one slice. */
static bool is_for_cpu(const struct macho *macho, const char *cpu_name)
{
    return macho && macho_slice_is_named(
                        &(struct macho_slice){.cpu = macho->cpu, .cpu_subtype = macho->cpu_subtype},
                        cpu_name);
}

int image_open_any(const char *path, const struct build_id *id, struct image **image)
{
    struct image *opened = NULL;
    int error = image_open_file(path, &opened);
    const char *colon = error == UNSPOOL_ERROR_NOT_FOUND ? strrchr(path, ':') : NULL;
    if (colon)
        error = stem_open(path, colon, &opened);
    if (error)
        return error;

    struct macho_slice slice;
    bool is_fat = macho_slice_at(&opened->file.source, 0, &slice) && slice.cpu != 0;
    error =
        is_fat ? slice_choose(opened, id, colon ? colon + 1 : NULL) : image_read_slice(opened, 0);
    if (!is_fat && colon && !is_for_cpu(opened->macho, colon + 1))
        error = UNSPOOL_ERROR_NOT_FOUND;
    if (error)
        image_close(opened);
    else
        *image = opened;
    return error;
}

bool image_section_at(const struct image *image, uint32_t position, struct object_section *section)
{
    if (image->pe || image->macho) {
        const struct vector *all = image->pe ? &image->pe->sections : &image->macho->sections;
        if (position < all->count)
            *section = ((const struct object_section *)all->items)[position];
        return position < all->count;
    }
    struct elf_section header;
    if (!elf_section_at(&image->elf, position, &header))
        return false;
    *section = (struct object_section){
        .address = image->placement ? image->placement[position] : header.address,
        .size = header.size,
        .is_unloaded = !(header.flags & SHF_ALLOC),
        .offset = image->elf.base + header.offset,
        .stored_size = header.type == SHT_NOBITS ? 0 : header.size,
        .is_code = header.flags & SHF_EXECINSTR,
        .name = header.name,
    };
    return true;
}

unsigned image_knowledge(const struct image *image)
{
    static const struct {
        char name[16];
        unsigned flag;
    } telling[] = {
        {".debug_info", IMAGE_HAS_LINES},   {".zdebug_info", IMAGE_HAS_LINES},
        {"__debug_info", IMAGE_HAS_LINES},  {".symtab", IMAGE_HAS_SYMBOLS},
        {".debug_frame", IMAGE_HAS_FRAMES}, {".debug_str", IMAGE_HAS_FRAMES},
    };
    unsigned knowledge = image->pdb ? IMAGE_HAS_LINES : 0;
    /* A copy of a Mach-O file may have the debug map that the module was stripped of. */
    if (image->macho && macho_has_debug_map(image->macho))
        knowledge |= IMAGE_HAS_SYMBOLS;
    struct object_section section;
    for (uint32_t i = 0; image_section_at(image, i, &section); i++) {
        if (section.stored_size == 0)
            continue;
        knowledge |= section.is_code ? IMAGE_HAS_CODE : 0;
        for (size_t kind = 0; kind < COUNT_OF(telling); kind++)
            knowledge |= strcmp(section.name, telling[kind].name) == 0 ? telling[kind].flag : 0;
    }
    /* A file that has lost its section headers is good for nothing but loading. */
    return image_is_elf(image) && image->elf.section_count == 0 ? IMAGE_HAS_CODE : knowledge;
}

void image_extent(const struct image *image, uint64_t *start, uint64_t *end)
{
    *start = image->pe ? image->pe->image_base : image->macho ? image->macho->start : UINT64_MAX;
    *end = image->pe ? *start + image->pe->image_size : image->macho ? image->macho->end : 0;
    struct elf_segment segment;
    for (uint32_t i = 0; elf_segment_at(&image->elf, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        *start = min_u64(*start, align_down(segment.address, SMALLEST_PAGE_SIZE));
        *end = max_u64(*end, segment.address + segment.memory_size);
    }
    if (*start >= *end) {
        *start = 0;
        *end = UINT64_MAX;
    }
}
