/* Puts together the chain of calls at an address, from lines, DIEs and symbols. */
#include "symbol/binary.h"

#include "symbol/calls.h"
#include "symbol/lines.h"
#include "symbol/names.h"

enum {
    USUAL_DEMANGLED_SIZE = 1024,
    DEMANGLED_SIZE_MAX = 1 << 20,
    SCANS_BEFORE_INDEX = 8,
    START_UP_CODE_SIZE = 256,
};

static bool wants_scopes(const struct binary *binary)
{
    return !(binary->origin.options->flags & UNSPOOL_SYMBOLIZER_NO_SCOPES);
}

/* Returns a terminated copy of `length` bytes, or NULL after noting that there is no memory. */
static char *string_keep(struct binary *binary, const char *bytes, size_t length)
{
    char *copy = arena_copy_string(&binary->arena, bytes, length);
    if (!copy)
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "a name");
    return copy;
}

static NOINLINE const char *demangler_call(struct binary *binary, const char *mangled)
{
    const unspool_symbolizer_options *options = binary->origin.options;
    char usual[USUAL_DEMANGLED_SIZE];
    size_t length = options->demangle(options->data, mangled, usual, sizeof usual);
    if (length == 0 || length > DEMANGLED_SIZE_MAX)
        return mangled;
    if (length < sizeof usual)
        return string_keep(binary, usual, length);

    char *whole = arena_allocate(&binary->arena, length + 1);
    if (whole)
        options->demangle(options->data, mangled, whole, length + 1);
    else
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "a name");
    return whole;
}

/* Returns the demangled name, or NULL if there is none. */
static const char *name_demangle(struct binary *binary, const char *mangled)
{
    if (!mangled || !binary->origin.options->demangle)
        return NULL;
    const char *name = map_get(&binary->readable_names, (uintptr_t)mangled);
    if (!name) {
        name = demangler_call(binary, mangled);
        if (name)
            map_put(&binary->readable_names, (uintptr_t)mangled, (void *)name, &binary->arena);
    }
    return name == mangled ? NULL : name;
}

/* Returns a symbol's name as a string, which takes a copy if it has a version to leave out. */
static const char *symbol_string(struct binary *binary, const struct function_symbol *symbol)
{
    if (symbol->name[symbol->length] == '\0')
        return symbol->name;
    char *name = map_get(&binary->plain_names, (uintptr_t)symbol->name);
    if (!name) {
        name = string_keep(binary, symbol->name, symbol->length);
        if (name)
            map_put(&binary->plain_names, (uintptr_t)symbol->name, name, &binary->arena);
    }
    return name;
}

/* The first few symbols of an unstripped file are found without the cost of an index. */
static bool symbol_find(struct binary *binary, uint64_t address, struct function_symbol *symbol)
{
    const struct elf *elf = binary->origin.elf;
    if (tables_find_quickly(&binary->tables, address, symbol))
        return true;
    if (binary->symbol_scans < SCANS_BEFORE_INDEX && elf && !binary->tables.placement) {
        binary->symbol_scans++;
        struct symbol_table table;
        if (symbol_table_open(&table, elf, SHT_SYMTAB, &binary->arena) == 0 &&
            symbol_table_scan(&table, address, symbol))
            return true;
    }
    int error = tables_find(&binary->tables, &binary->origin, address, symbol);
    if (error_is_transient(error))
        dwarf_note(&binary->context, error, "the symbol table");
    return error == 0;
}

/* Every main thread's stack ends in the C library's _start, which seldom has DWARF. */
static bool is_start_up_code(struct binary *binary, uint64_t address)
{
    struct function_symbol symbol;
    return address - binary->dwarf_elf->entry < START_UP_CODE_SIZE &&
           symbol_find(binary, address, &symbol) && strcmp(symbol.name, "_start") == 0;
}

/* Names the physical function from the symbol tables, or adds to the names that it has. */
static void symbol_apply(struct binary *binary, uint64_t address, enum symbol_role role,
                         unspool_location *location)
{
    struct function_symbol symbol;
    bool is_named = location->function != NULL;
    if (is_named && role == SYMBOL_ADDS_NOTHING)
        return;
    if (!symbol_find(binary, address, &symbol) || (is_named && symbol.name[0] != '_'))
        return;

    location->linkage_name = symbol_string(binary, &symbol);
    if (is_named && role == SYMBOL_ADDS_FINAL_NAME && wants_scopes(binary))
        return;
    const char *readable = name_demangle(binary, location->linkage_name);
    if (readable || !is_named || !wants_scopes(binary))
        location->function = readable ? readable : location->linkage_name;
}

/* Rust's legacy mangling is valid as C++'s. Read as that, it keeps its escapes and ends in a hash:
 * "lang_start::_$u7b$$u7b$closure$u7d$$u7d$::ha86af84d9cc65291". */
static bool ends_in_rust_hash(const char *name)
{
    enum {
        HASH_SIZE = sizeof "::h0123456789abcdef" - 1
    };
    size_t length = strlen(name);
    return length > HASH_SIZE && strncmp(name + length - HASH_SIZE, "::h", 3) == 0;
}

static void call_name(struct binary *binary, struct unit *unit, struct call *call)
{
    struct die_reference die = {unit, call->die};
    struct die_names names;
    die_names_find(die, true, &names);
    call->linkage_name = names.linkage_name ? names.linkage_name : names.name;
    if (names.language != LANGUAGE_OTHER && !names.linkage_name && !names.is_external)
        call->symbol_role = SYMBOL_ADDS_MANGLED_NAME;
    else if (names.language == LANGUAGE_RUST)
        call->symbol_role = SYMBOL_ADDS_FINAL_NAME;

    const char *function = name_demangle(binary, names.linkage_name);
    bool is_readable =
        function && !(names.language == LANGUAGE_RUST && ends_in_rust_hash(function));
    if (!is_readable && wants_scopes(binary)) {
        if (names.linkage_name)
            die_names_find(die, false, &names);
        const char *qualified = die_names_qualify(&names);
        function = qualified ? qualified : function;
    }
    call->function = function ? function : call->linkage_name;
}

static unspool_location *location_add(struct binary *binary, struct vector *chain,
                                      struct arena *arena)
{
    unspool_location *location = vector_add(chain, sizeof *location, arena);
    if (location)
        *location = (unspool_location){0};
    else
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "the chain of calls");
    return location;
}

static void location_place(unspool_location *location, struct unit *unit,
                           const struct line_row *row)
{
    location->file = lines_file(unit, row->file);
    location->line = row->line;
    location->column = row->column;
    location->discriminator = row->discriminator;
}

/* Fills in the chain, which has one empty location, as far as DWARF can. */
static enum symbol_role chain_from_dwarf(struct binary *binary, struct dwarf *dwarf,
                                         uint64_t address, struct vector *chain,
                                         struct arena *arena)
{
    struct unit *unit = unit_for_address(dwarf, address, !is_start_up_code(binary, address));
    if (!unit)
        return SYMBOL_ADDS_NOTHING;
    unspool_location *location = chain->items;
    struct line_row row;
    if (lines_find(unit, address, &row))
        location_place(location, unit, &row);

    struct unit *contents = unit_contents(unit);
    enum symbol_role role = SYMBOL_ADDS_NOTHING;
    for (struct call *call = call_find(contents, address); call && location;) {
        if (!call->function)
            call_name(binary, contents, call);
        location->function = call->function;
        location->linkage_name = call->linkage_name;
        role = call->symbol_role;
        /* Names found while memory ran out may not be the best, so they are not kept. */
        if (error_is_transient(binary->context.trouble))
            call->function = NULL;

        row = (struct line_row){0, call->file, call->line, call->column, call->discriminator};
        call = call_caller(call);
        location->inlined = call != NULL;
        if (call && (location = location_add(binary, chain, arena)))
            location_place(location, unit, &row);
    }
    return role;
}

int binary_symbolize(struct binary *binary, uint64_t address, struct vector *chain,
                     struct arena *arena)
{
    struct dwarf_context *context = &binary->context;
    context->trouble = 0;
    chain->count = 0;
    if (!location_add(binary, chain, arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    bool wants_lines = !(binary->origin.options->flags & UNSPOOL_SYMBOLIZER_NO_LINES);
    struct dwarf *dwarf = wants_lines ? binary_dwarf(binary) : NULL;
    enum symbol_role role =
        dwarf ? chain_from_dwarf(binary, dwarf, address, chain, arena) : SYMBOL_ADDS_NOTHING;
    /* A chain that ran out of memory may lack its outer calls, so only a symbol is believed. */
    if (context->trouble == UNSPOOL_ERROR_NO_MEMORY) {
        chain->count = 0;
        location_add(binary, chain, arena);
    }
    unspool_location *last = (unspool_location *)chain->items + chain->count - 1;
    symbol_apply(binary, address, role, last);

    if (context->trouble && !binary->has_warned) {
        binary->has_warned = true;
        bool is_separate = dwarf && binary->dwarf_elf != binary->origin.elf;
        origin_warn(&binary->origin, is_separate ? binary->dwarf_path : binary->origin.path,
                    context->subject, context->trouble);
    }
    if (context->trouble == UNSPOOL_ERROR_NO_MEMORY && !last->function)
        return UNSPOOL_ERROR_NO_MEMORY;
    return chain->count > 1 || last->function || last->file ? (int)chain->count : 0;
}
