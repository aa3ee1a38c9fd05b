/* The order of authority: a registration, .eh_frame, .debug_frame, and last .ARM.exidx, which is
 * exact only at calls. */
#include "space/lookup.h"

#include "space/tables.h"

static bool can_read_in_place(const struct module *module, enum module_use use)
{
    return module->is_in_place && (module->lifetime == MODULE_LASTING || use == USE_LIVE_FRAME);
}

/* What is kept with an uncertain module may be of an earlier one with the same layout. */
static int confirm_module(struct lookup *lookup)
{
    struct module *module = lookup->module;
    unspool_space *space = module->space;
    if (module->lifetime != MODULE_UNCERTAIN)
        return 0;
    module_release(module);
    int error = space_find_module(space, lookup->address, USE_NAMES, &lookup->module);
    if (error)
        lookup->module = NULL;
    return error;
}

static int search_tables(struct lookup *lookup, enum module_slot slot)
{
    const struct module_tables *tables;
    int error = module_open_tables(lookup->module, slot, &tables);
    if (error) {
        lookup->is_settled = false;
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    }
    if (tables->exidx.entries.size != 0)
        lookup->exidx = &tables->exidx;
    return cfi_find_fde(&tables->frames, lookup->address, &lookup->code.fde);
}

static int find_fde(struct lookup *lookup, enum module_use use)
{
    struct cfi_fde *fde = &lookup->code.fde;
    bool is_in_place = can_read_in_place(lookup->module, use);
    int error = is_in_place ? module_find_fde_in_place(lookup->module, lookup->address, fde)
                            : UNSPOOL_ERROR_UNSUPPORTED;
    if (!error)
        return 0;
    if (confirm_module(lookup) != 0)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    if (error == UNSPOOL_ERROR_UNSUPPORTED || lookup->module->layout.exidx.size != 0)
        error = search_tables(lookup, MODULE_LOADED_TABLES);
    if (!lookup->is_settled && is_in_place &&
        module_find_fde_slowly(lookup->module, lookup->address, fde) == 0) {
        lookup->is_settled = true;
        return 0;
    }
    if (!error)
        return 0;
    int debug_error = search_tables(lookup, MODULE_DEBUG_FRAME);
    return debug_error == UNSPOOL_ERROR_NO_UNWIND_DATA ? error : debug_error;
}

int lookup_in_modules(unspool_space *space, enum module_use use, struct lookup *lookup)
{
    lookup->kind = LOOKUP_NOTHING;
    int error = space_find_module(space, lookup->address, use, &lookup->module);
    if (error) {
        lookup->module = NULL;
        return error == UNSPOOL_ERROR_NO_MEMORY || error == UNSPOOL_ERROR_LIMIT ? error : 0;
    }
    error = find_fde(lookup, use);
    if (!error)
        lookup->kind = LOOKUP_FDE;
    else if (lookup->exidx)
        lookup->kind = LOOKUP_EXIDX;
    return error == UNSPOOL_ERROR_NO_UNWIND_DATA ? 0 : error;
}

int space_lookup(unspool_space *space, uint64_t address, enum module_use use, struct lookup *lookup)
{
    memset(lookup, 0, offsetof(struct lookup, code));
    lookup->address = address;
    lookup->is_settled = true;
    int error = space_find_code(space, address, &lookup->code);
    if (error == UNSPOOL_ERROR_NOT_FOUND || error == UNSPOOL_ERROR_NO_UNWIND_DATA)
        return lookup_in_modules(space, use, lookup);
    if (error)
        return error;
    lookup->is_generated = true;
    switch (lookup->code.kind) {
    case CODE_CFI:
        lookup->kind = LOOKUP_FDE;
        return 0;
    case CODE_FRAME_POINTER:
        lookup->kind = LOOKUP_FRAME_POINTER;
        return 0;
    case CODE_HOOK:
        lookup->kind = LOOKUP_HOOK;
        return 0;
    case CODE_ELSEWHERE:
        lookup->shift = lookup->code.other_bias;
        lookup->address -= lookup->shift;
        return lookup_in_modules(lookup->code.other, USE_FRAME, lookup);
    default:
        return lookup_in_modules(space, use, lookup);
    }
}

void lookup_release(struct lookup *lookup)
{
    if (lookup->module)
        module_release(lookup->module);
    if (lookup->is_generated)
        space_release_code(&lookup->code);
}

int lookup_row(const struct lookup *lookup, bool tracked_only, struct cfi_row *row)
{
    struct exidx_procedure procedure;
    if (lookup->kind == LOOKUP_FDE)
        return cfi_find_row(&lookup->code.fde, lookup->address, tracked_only, row);
    if (lookup->kind == LOOKUP_EXIDX)
        return exidx_find_row(lookup->exidx, lookup->address, &procedure, row);
    return UNSPOOL_ERROR_NO_UNWIND_DATA;
}
