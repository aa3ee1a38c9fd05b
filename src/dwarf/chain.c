/* Puts together the chain of calls at an address, from lines and DIEs. */
#include "dwarf/source.h"

#include "dwarf/calls.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"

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

static void call_name(struct name_query *query, struct unit *unit, struct call *call)
{
    struct die_reference die = {unit, call->die};
    struct die_names names;
    die_names_find(die, true, &names);
    call->linkage_name = names.linkage_name ? names.linkage_name : names.name;
    if (names.language != LANGUAGE_OTHER && !names.linkage_name && !names.is_external)
        call->symbol_role = SYMBOL_ADDS_MANGLED_NAME;
    else if (names.language == LANGUAGE_RUST)
        call->symbol_role = SYMBOL_ADDS_FINAL_NAME;

    const char *function = query_demangle(query, names.linkage_name);
    bool is_readable =
        function && !(names.language == LANGUAGE_RUST && ends_in_rust_hash(function));
    if (!is_readable && !query_has_flag(query, UNSPOOL_SYMBOLIZER_NO_SCOPES)) {
        if (names.linkage_name)
            die_names_find(die, false, &names);
        const char *qualified = die_names_qualify(&names);
        function = qualified ? qualified : function;
    }
    call->function = function ? function : call->linkage_name;
}

static void location_place(unspool_location *location, struct unit *unit,
                           const struct line_row *row)
{
    location->file = lines_file(unit, row->file);
    location->line = row->line;
    location->column = row->column;
    location->discriminator = row->discriminator;
}

void dwarf_find_calls(struct dwarf *dwarf, uint64_t address, bool is_likely,
                      struct name_query *query)
{
    struct unit *unit = unit_for_address(dwarf, address, is_likely);
    unspool_location *location = unit ? query_add_call(query) : NULL;
    if (!location)
        return;
    struct line_row row;
    if (lines_find(unit, address, &row))
        location_place(location, unit, &row);

    struct unit *contents = unit_contents(unit);
    for (struct call *call = call_find(contents, address); call && location;) {
        if (!call->function)
            call_name(query, contents, call);
        location->function = call->function;
        location->linkage_name = call->linkage_name;
        query->role = call->symbol_role;
        /* Names found while memory ran out may not be the best, so they are not kept. */
        if (error_is_transient(dwarf->context->trouble) || error_is_transient(query->trouble))
            call->function = NULL;

        row = (struct line_row){0, call->file, call->line, call->column, call->discriminator};
        call = call_caller(call);
        if (call && (location = query_add_call(query)))
            location_place(location, unit, &row);
    }
}

void dwarf_report(struct dwarf_context *context, const char *path, struct name_query *query)
{
    query_note(query, context->trouble, path, context->subject);
    context->trouble = 0;
}
