/* Reads GDB's JIT interface: a list, rooted at __jit_debug_descriptor, of ELF files in the target's
 * memory whose sections say where the generated code is ("JIT Compilation Interface" in GDB's
 * manual). They give function names and CFI. */
#include "remote/generated/generated.h"

#include "base/hash.h"
#include "cfi/table.h"
#include "elf/symbols.h"

enum {
    DESCRIPTOR_VERSION = 1,
    DESCRIPTOR_POINTERS = 8, /* The offset of relevant_entry, which first_entry follows. */
    ENTRIES_LIMIT = 1 << 20,
    OBJECT_SIZE_LIMIT = 1 << 30
};

/* Returns the descriptor's address in the file, or 0. Much of C++'s type information has the same
 * size, but only the descriptor is written to, so it lies in .data or after it. */
static uint64_t find_descriptor(const struct elf *elf, uint32_t type, struct arena *arena)
{
    struct variable_shape shape = {.size = DESCRIPTOR_POINTERS + 2U * elf->word_size};
    struct elf_section data;
    if (elf_find_section(elf, ".data", &data))
        shape.lowest_address = data.address;
    struct symbol_table table;
    if (symbol_table_open(&table, elf, type, arena) != 0)
        return 0;
    return symbol_table_find_variable(&table, "__jit_debug_descriptor", shape, arena);
}

uint64_t gdb_jit_version(unspool_space *space, uint64_t descriptor)
{
    uint8_t bytes[DESCRIPTOR_POINTERS + 2 * sizeof(uint64_t)];
    size_t size = DESCRIPTOR_POINTERS + 2U * space->arch->word_size;
    return source_read(&space->memory, descriptor, bytes, size) ? 0 : hash_bytes(0, bytes, size);
}

void gdb_jit_search(struct generated *generated, uint64_t header)
{
    unspool_space *space = &generated->remote->space;
    struct module *module;
    uint8_t magic[SELFMAG];
    /* The magic spares us opening every data file that the target has mapped. */
    if (source_read(&space->memory, header, magic, sizeof magic) != 0 ||
        memcmp(magic, ELFMAG, SELFMAG) != 0 ||
        space_find_module(space, header, USE_NAMES, &module) != 0)
        return;
    const struct image *file;
    struct arena arena = {0};
    uint64_t found = 0;
    if (module->layout.header == header && module_open_file(module, &file) == 0) {
        found = find_descriptor(&file->elf, SHT_DYNSYM, &arena);
        found = found ? found : find_descriptor(&file->elf, SHT_SYMTAB, &arena);
    }
    struct code_list list = {.address = found + module->layout.bias};
    arena_release(&arena);
    module_release(module);
    if (!found)
        return;
    list.version = gdb_jit_version(space, list.address);
    generated_add_list(generated, &generated->descriptors, list);
}

static int read_object(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct generated *generated = CONTAINER_OF(source, const struct generated, object);
    return source_read(&generated->remote->space.memory, generated->object_address + offset, buffer,
                       size);
}

/* It lasts until the next one is opened. */
static bool open_object(struct generated *generated, struct extent object, struct elf *elf)
{
    arena_release(&generated->object_arena);
    generated->object = (struct source){.size = object.size, .read = read_object};
    generated->object_address = object.address;
    return object.size <= OBJECT_SIZE_LIMIT &&
           elf_open(elf, &generated->object, 0, &generated->object_arena) == 0;
}

static bool is_code(const struct elf_section *section)
{
    return section->flags & SHF_EXECINSTR && section->address != 0 &&
           section->address + section->size > section->address;
}

static int index_object(struct generated *generated, struct extent object)
{
    struct elf elf;
    struct elf_section section;
    if (!open_object(generated, object, &elf))
        return 0;
    for (uint32_t i = 1; elf_section_at(&elf, i, &section); i++) {
        uint64_t end = section.address + section.size;
        /* The list has the newest first, and the newest is right. */
        if (!is_code(&section) || ranges_overlap(&generated->objects, section.address, end))
            continue;
        struct extent *value = ranges_put(&generated->objects, section.address, end, sizeof *value);
        if (!value)
            return UNSPOOL_ERROR_NO_MEMORY;
        *value = object;
    }
    return 0;
}

/* An entry is three pointers (next, previous and the object) and a uint64_t size, whose low word is
 * enough. ARM pads before that and i386 does not, so there the later word is the high one, 0. */
static struct extent read_entry_object(unspool_space *space, uint64_t entry)
{
    const uint64_t word = space->arch->word_size;
    uint64_t size = remote_read_word(space, entry + align_up(3 * word, sizeof(uint64_t)));
    return (struct extent){remote_read_word(space, entry + 2 * word),
                           size ? size : remote_read_word(space, entry + 3 * word)};
}

static int index_list(struct generated *generated, uint64_t descriptor)
{
    unspool_space *space = &generated->remote->space;
    const uint64_t word = space->arch->word_size;
    if (remote_read_number(space, descriptor, sizeof(uint32_t)) != DESCRIPTOR_VERSION)
        return 0;
    uint64_t entry = remote_read_word(space, descriptor + DESCRIPTOR_POINTERS + word);
    uint64_t landmark = 0;
    for (unsigned count = 1; entry && entry != landmark && count <= ENTRIES_LIMIT; count++) {
        int error = index_object(generated, read_entry_object(space, entry));
        if (error)
            return error;
        if ((count & (count - 1)) == 0)
            landmark = entry; /* Brent's way to find a cycle. */
        entry = remote_read_word(space, entry);
    }
    return 0;
}

static void name_function(struct generated *generated, const struct elf *elf, uint64_t address,
                          struct generated_code *code)
{
    struct symbol_table table;
    if (symbol_table_open(&table, elf, SHT_SYMTAB, &generated->object_arena) != 0)
        return;
    struct symbol symbol;
    for (uint64_t i = 0; symbol_at(&table, i, &symbol); i++) {
        struct elf_section home;
        if (symbol.type != STT_FUNC || !elf_section_at(elf, symbol.section, &home))
            continue;
        uint64_t start = symbol.value + (elf->type == ET_REL ? home.address : 0);
        start &= ~(uint64_t)table.mode_bits;
        if (!range_holds(start, start + symbol.size, address))
            continue;
        code->start = start;
        code->end = start + symbol.size;
        code->name = region_string(&table.names, symbol.name);
        return;
    }
}

/* LLVM relocates .eh_frame where it loads it, and not in the file. LuaJIT and V8 do not load it. */
static bool open_frames(struct generated *generated, const struct elf *elf, const char *name,
                        struct cfi_section *frames)
{
    unspool_space *space = &generated->remote->space;
    struct arena *arena = &generated->object_arena;
    struct elf_section section, text;
    if (!elf_find_section(elf, name, &section))
        return false;
    *frames = (struct cfi_section){
        .format = {.arch = space->arch, .is_debug_frame = name[1] == 'd', .memory = &space->memory},
        .address = section.address ? section.address : generated->object_address + section.offset,
    };
    for (uint32_t i = 1; !frames->format.text_base && elf_section_at(elf, i, &text); i++)
        frames->format.text_base = is_code(&text) ? text.address : 0;
    return region_open(&frames->bytes, &space->memory, frames->address, section.size,
                       space->arch->order, arena) == 0;
}

static bool find_fde(struct generated *generated, const struct elf *elf, const char *name,
                     uint64_t address, struct cfi_fde *fde)
{
    struct cfi_table table = {0};
    return open_frames(generated, elf, name, &table.section) &&
           cfi_find_fde(&table, address, fde) == 0;
}

static int index_objects(struct generated *generated)
{
    for (size_t i = 0; !generated->has_objects && i < generated->descriptors.all.count; i++) {
        int error = index_list(generated, code_lists_at(&generated->descriptors, i)->address);
        if (error)
            return error;
    }
    generated->has_objects = true;
    return 0;
}

int gdb_jit_find(struct generated *generated, uint64_t address, struct generated_code *code)
{
    int error = index_objects(generated);
    if (error)
        return error;
    struct range *range = ranges_find(&generated->objects, address);
    struct elf elf;
    if (!range || !open_object(generated, *(struct extent *)range_value(range), &elf))
        return UNSPOOL_ERROR_NOT_FOUND;
    code->start = range->start;
    code->end = range->end;
    name_function(generated, &elf, address, code);
    bool has_fde = find_fde(generated, &elf, ".eh_frame", address, &code->fde) ||
                   find_fde(generated, &elf, ".debug_frame", address, &code->fde);
    code->kind = has_fde ? CODE_CFI : CODE_NAME_ONLY;
    return has_fde || code->name ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}
