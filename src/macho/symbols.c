/* Reads a Mach-O symbol table (<mach-o/nlist.h> and <mach-o/stab.h>).
 *
 * A symbol has no size. It ends where the next symbol or function starts, and the linker's list of
 * function starts outlives stripping, so a stripped function never takes its neighbour's name. */
#include "macho/symbols.h"

#include "base/container/sort.h"
#include "base/error.h"

enum {
    N_STAB = 0xe0, /* With any of these bits, the whole type is a code for debuggers. */
    N_TYPE = 0x0e,
    N_SECT = 0x0e,
    N_EXT = 0x01,
    N_FUN = 0x24,
    N_OSO = 0x66,
};

struct nlist {
    uint32_t name;
    uint8_t type;
    uint8_t section;
    uint64_t value;
};

struct symbol_scan {
    struct macho_symbols *symbols;
    struct arena *arena;
    struct arena scratch;
    struct vector starts; /* Of struct pair: where any function starts. */
    struct nlist opened;  /* The N_FUN that gave a function's start, until one gives its size. */
};

static struct nlist read_nlist(struct reader *in, size_t word_size)
{
    struct nlist entry = {.name = read_u32(in)};
    entry.type = read_u8(in);
    entry.section = read_u8(in);
    read_u16(in); /* n_desc */
    entry.value = read_unsigned(in, word_size);
    return entry;
}

/* Each `add` returns false if there is no memory. */
static bool start_add(struct symbol_scan *scan, uint64_t address)
{
    return pair_add(&scan->starts, address, 0, &scan->scratch);
}

static bool stab_add(struct symbol_scan *scan, struct nlist entry)
{
    struct macho_symbols *symbols = scan->symbols;
    if (entry.type == N_OSO) {
        struct macho_object_file *object =
            vector_add(&symbols->object_files, sizeof *object, scan->arena);
        const char *path = region_string(&symbols->strings, entry.name);
        if (object)
            *object = (struct macho_object_file){path ? path : "", entry.value};
        return object != NULL;
    }
    if (entry.type != N_FUN || symbols->object_files.count == 0)
        return true;
    struct nlist opened = scan->opened;
    scan->opened = entry;
    uint64_t end = opened.value + entry.value;
    if (entry.section != 0 || opened.section == 0 || end <= opened.value)
        return true;
    uint64_t value = (uint64_t)(symbols->object_files.count - 1) << 32 | opened.name;
    return interval_add(&symbols->debug_map.all, opened.value, end, value, scan->arena);
}

static bool function_add(struct symbol_scan *scan, const struct macho *macho, struct nlist entry)
{
    if ((entry.type & N_TYPE) != N_SECT || entry.section - 1U >= macho->sections.count)
        return true;
    const struct object_section *section =
        (const struct object_section *)macho->sections.items + (entry.section - 1);
    uint64_t end = section->address + section->size;
    if (!section->is_code || !range_holds(section->address, end, entry.value))
        return true;
    /* The assembler for arm64 puts a label at the start of each section. */
    const char *name = region_string(&scan->symbols->strings, entry.name);
    if (!name || !name[0] || strncmp(name, "ltmp", strlen("ltmp")) == 0)
        return true;
    return start_add(scan, entry.value) &&
           interval_add(&scan->symbols->functions.all, entry.value, end, entry.name, scan->arena);
}

/* Exported symbols come in a pass of their own, so that they are preferred to local aliases. */
static bool symbols_add(struct symbol_scan *scan, const struct macho *macho, struct reader table)
{
    bool has_room = true;
    for (int is_exported = 1; is_exported >= 0; is_exported--) {
        for (struct reader in = table; has_room && reader_left(&in) > 0;) {
            struct nlist entry = read_nlist(&in, macho->word_size);
            if (entry.type & N_STAB)
                has_room = is_exported || stab_add(scan, entry);
            else if ((entry.type & N_EXT) == is_exported)
                has_room = function_add(scan, macho, entry);
        }
    }
    return has_room;
}

static bool functions_bound(struct symbol_scan *scan, const struct macho *macho, struct reader in)
{
    for (uint64_t address = macho->start, step; (step = read_uleb(&in)) != 0;)
        if (!start_add(scan, address += step))
            return false;
    if (!pairs_sort_unique(&scan->starts, &scan->scratch))
        return false;
    const struct pair *starts = scan->starts.items;
    size_t count = scan->starts.count;

    struct interval *functions = scan->symbols->functions.all.items;
    for (size_t i = 0; i < scan->symbols->functions.all.count; i++) {
        size_t next = pairs_rank(starts, count, functions[i].start);
        if (next < count)
            functions[i].end = min_u64(functions[i].end, starts[next].key);
    }
    return true;
}

static int symbols_read(struct macho_symbols *symbols, const struct macho *macho,
                        struct arena *arena)
{
    struct symbol_scan scan = {.symbols = symbols, .arena = arena};
    const struct source *source = macho->source;
    struct reader table;
    struct reader starts;
    int error = region_open(&symbols->strings, source, macho->strings.offset, macho->strings.size,
                            ORDER_LITTLE, arena);
    if (!error)
        error = source_reader(source, macho->symbols.offset, macho->symbols.size, ORDER_LITTLE,
                              &scan.scratch, &table);
    if (!error)
        error = source_reader(source, macho->function_starts.offset, macho->function_starts.size,
                              ORDER_LITTLE, &scan.scratch, &starts);
    if (!error && !(symbols_add(&scan, macho, table) && functions_bound(&scan, macho, starts)))
        error = UNSPOOL_ERROR_NO_MEMORY;
    arena_release(&scan.scratch);
    return error;
}

bool macho_has_debug_map(const struct macho *macho)
{
    struct arena scratch = {0};
    struct reader in;
    source_reader(macho->source, macho->symbols.offset, macho->symbols.size, ORDER_LITTLE, &scratch,
                  &in);
    bool is_found = false;
    while (!is_found && reader_left(&in) > 0)
        is_found = read_nlist(&in, macho->word_size).type == N_OSO;
    arena_release(&scratch);
    return is_found;
}

int macho_index_symbols(struct macho *macho, struct arena *arena)
{
    if (macho->index || macho->index_error)
        return macho->index_error;
    struct macho_symbols *symbols = arena_allocate(arena, sizeof *symbols);
    int error = symbols ? symbols_read(symbols, macho, arena) : UNSPOOL_ERROR_NO_MEMORY;
    macho->index = error ? NULL : symbols;
    macho->index_error = error_is_transient(error) ? 0 : error;
    return error;
}

const char *macho_symbol_name(const struct macho_symbols *symbols, const struct interval *function)
{
    const char *name = region_string(&symbols->strings, (uint32_t)function->value);
    return name && name[0] == '_' ? name + 1 : name;
}
