/* The list of the sources of rules, and the one of them that is the space's own: registered code.
 */
#include "space/lookup.h"

#include "base/error.h"
#include "cfi/sources.h"
#include "cfi/usual.h"
#include "go/source.h"

/* A static program that only walks its own stacks goes without these, unless its CPU needs them. */
#pragma weak exidx_source
#pragma weak go_source

#pragma weak cfi_prepare_usual
#pragma weak cfi_find_usual_row

/* And one that registers no code goes without these. */
#pragma weak space_find_code
#pragma weak space_release_code

static const struct rule_source registered_source;

/* In the order of authority. */
static const struct rule_source *const sources[] = {
    &registered_source,
    &eh_frame_source,
    /* Go's .debug_frame says the same, but nothing of its switches of stack. */
    &go_source,
    &debug_frame_source,
    &exidx_source,
};

enum {
    LOADED_SOURCES = 2 /* So many of the first need no file. */
};

/* A registration that only names its code passes, and so does one that sends the question to
 * another space. */
static int find_registered(struct rule_query *query, struct rule_entry *entry)
{
    struct lookup *lookup = CONTAINER_OF(query, struct lookup, query.rules);
    struct generated_code *code = &lookup->code;
    int error = space_find_code ? space_find_code(lookup->space, query->address, code)
                                : UNSPOOL_ERROR_NOT_FOUND;
    if (error)
        return error == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_NO_UNWIND_DATA : error;
    lookup->is_generated = true;
    if (code->kind == CODE_ELSEWHERE) {
        lookup->space = code->other;
        lookup->shift = code->other_bias;
        query->address -= code->other_bias;
        query->memory = &code->other->memory;
    }
    if (code->kind == CODE_ELSEWHERE || code->kind == CODE_NAME_ONLY)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    if (code->kind != CODE_CFI)
        *entry->fde = (struct cfi_fde){.start = code->start, .end = code->end};
    return 0;
}

static int compute_registered_row(const struct rule_query *query, const struct rule_entry *entry,
                                  bool tracked_only, struct cfi_row *row)
{
    const struct lookup *lookup = CONTAINER_OF(query, const struct lookup, query.rules);
    return lookup->code.kind == CODE_CFI ? rule_row_from_fde(query, entry, tracked_only, row)
                                         : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static const struct rule_source registered_source = {
    .precision = RULES_EXACT, .find = find_registered, .row = compute_registered_row};

/* Goes on in the terms of a file that other spaces share. Returns the module to ask. */
static struct module *enter_shared_file(struct lookup *lookup, struct module *own)
{
    struct module *shared;
    uint64_t offset =
        (lookup->query.rules.address - own->layout.bias) & arch_address_mask(own->space->arch);
    if (space_find_module(own->shared->space, offset, USE_FRAME, &shared) != 0)
        return own;
    lookup->owner = own;
    lookup->space = shared->space;
    lookup->shift += lookup->query.rules.address - offset;
    lookup->query.rules.address = offset;
    return shared;
}

static int find_module(struct lookup *lookup, enum module_use use)
{
    struct module *module;
    int error = space_find_module(lookup->space, lookup->query.rules.address, use, &module);
    if (error && error != UNSPOOL_ERROR_NOT_FOUND)
        lookup->is_settled = false;
    if (error)
        return error == UNSPOOL_ERROR_NO_MEMORY || error == UNSPOOL_ERROR_LIMIT ? error : 0;
    if (module->shared)
        module = enter_shared_file(lookup, module);
    module_query_start(&lookup->query, module, use);
    if (lookup->query.rules.is_lasting && module_has_lost_tables(module)) {
        module_release(module);
        lookup->query.module = NULL;
        lookup->query.rules.layout = NULL;
        lookup->is_settled = false;
    }
    return 0;
}

/* Damage in one table is reported only if no other covers the address. A shortage, or a file that
 * has been rewritten, is not reported at all, since a fallback may do, but nothing that is found in
 * spite of it may be cached. */
static int ask_sources(struct lookup *lookup, size_t first, size_t end)
{
    int damage = 0;
    lookup->source = NULL;
    for (size_t i = first; i < end; i++) {
        if (!sources[i] || (sources[i]->open && !lookup->query.module))
            continue;
        int error = sources[i]->find(&lookup->query.rules, &lookup->entry);
        if (!error)
            lookup->source = sources[i];
        if (error == UNSPOOL_ERROR_NO_UNWIND_DATA)
            continue;
        if (!error || sources[i] == &registered_source)
            return error;
        if (error_is_transient(error) ||
            (lookup->query.module && lookup->query.module->has_lost_code))
            lookup->is_settled = false;
        else if (!damage)
            damage = error;
    }
    return damage;
}

/* Registered code needs no module, and looking for one that is not there is slow. */
int lookup_begin(unspool_space *space, uint64_t address, enum module_use use, struct lookup *lookup)
{
    memset(lookup, 0, offsetof(struct lookup, code));
    lookup->query.rules.address = address;
    lookup->query.rules.arch = space->arch;
    lookup->query.rules.memory = &space->memory;
    lookup->space = space;
    lookup->entry.fde = &lookup->code.fde;
    lookup->is_settled = true;
    int error = ask_sources(lookup, 0, 1);
    return error || lookup->source ? error : find_module(lookup, use);
}

bool lookup_usual_row(unspool_space *space, uint64_t address, enum module_use use, uint16_t *probed,
                      struct cfi_row *row, uint16_t *checked_module)
{
    struct module *module =
        cfi_prepare_usual && space->is_local && !space_may_have_code(space, address)
            ? space_find_current_module(space, address, use)
            : NULL;
    if (!module)
        return false;
    struct module_query query;
    query.rules.address = address;
    module_query_start(&query, module, use);
    bool is_found = query.rules.is_lasting && module->lifetime != MODULE_UNCERTAIN &&
                    cfi_prepare_usual(&query.rules) &&
                    ((probed && *probed == module->id) || !module_has_lost_tables(module)) &&
                    cfi_find_usual_row(&query.rules, row);
    if (probed && is_found)
        *probed = module->id;
    *checked_module = module->lifetime == MODULE_LASTING ? 0 : module->id;
    module_release(module);
    return is_found;
}

/* The first functions that the loader calls in a library are from the compiler's start files, and
 * are in no table. Their first instructions wait for their pages, so samples often land there. A
 * search of files would take half a millisecond to find nothing, and inference needs none. */
static bool is_start_file_entry(struct lookup *lookup)
{
    enum {
        STUB_SIZE = 16
    };
    const struct module *module = lookup->query.module;
    struct rule_query *query = &lookup->query.rules;
    if (!module || !lookup->query.defers_opening)
        return false;
    if (query->address != module->first_constructor)
        return query->address == module->initializer;
    /* A constructor with a priority comes before theirs, which is a stub just before the library's
     * own code. */
    query->address += STUB_SIZE;
    bool is_stub = eh_frame_source.find(query, &lookup->entry) == 0;
    query->address -= STUB_SIZE;
    return is_stub;
}

int lookup_finish(struct lookup *lookup)
{
    if (lookup->source)
        return 0;
    return ask_sources(lookup, 1, is_start_file_entry(lookup) ? LOADED_SOURCES : COUNT_OF(sources));
}

int space_lookup(unspool_space *space, uint64_t address, enum module_use use, struct lookup *lookup)
{
    int error = lookup_begin(space, address, use, lookup);
    return error ? error : lookup_finish(lookup);
}

int lookup_next(struct lookup *lookup, enum module_use use)
{
    size_t asked = 0;
    while (asked < COUNT_OF(sources) && sources[asked++] != lookup->source)
        continue;
    int error = lookup->source == &registered_source ? find_module(lookup, use) : 0;
    return error ? error : ask_sources(lookup, asked, COUNT_OF(sources));
}

void lookup_release(struct lookup *lookup)
{
    if (lookup->query.module)
        module_release(lookup->query.module);
    if (lookup->owner)
        module_release(lookup->owner);
    if (lookup->is_generated)
        space_release_code(&lookup->code);
}

bool lookup_is_registered_as(const struct lookup *lookup, enum code_kind kind)
{
    return lookup->source == &registered_source && lookup->code.kind == kind;
}

int lookup_row(const struct lookup *lookup, bool tracked_only, struct cfi_row *row)
{
    if (!lookup->source)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    return lookup->source->row(&lookup->query.rules, &lookup->entry, tracked_only, row);
}
