/* Lists a unit's functions when the unit is first asked, and a function's inlined calls when the
 * function is. */
#include "dwarf/calls.h"

#include "dwarf/die.h"

struct function {
    uint64_t die;
    int state;
    struct call *calls;            /* The body first, then the rest in the order of their DIEs. */
    const struct interval *ranges; /* In that order too. Each value is a position in `calls`. */
    size_t range_count;
};

static int function_add(struct die_walk *walk)
{
    struct unit *unit = walk->unit;
    struct vector *ranges = &unit->function_ranges.all;
    size_t first = ranges->count;
    struct die die;
    int error = die_walk_read(walk, &die);
    if (!error)
        error = die_add_ranges(unit, &die, unit->functions.count, ranges);
    if (error || ranges->count == first)
        return error;

    struct function *function =
        vector_add(&unit->functions, sizeof *function, unit->dwarf->context->arena);
    if (!function)
        return dwarf_exhausted(unit->dwarf);
    *function = (struct function){.die = walk->offset};
    return 0;
}

/* No subtree can be passed over: Rust defines methods inside types, and gcc lambdas inside the
 * functions that hold them. */
static int functions_list(struct unit *unit)
{
    struct die_walk walk;
    die_walk_start(&walk, unit, unit->first_die);
    int error = dwarf_spend(unit->dwarf, DEBUG_INFO, reader_left(&walk.in));
    while (!error && die_walk_next(&walk))
        if (walk.abbreviation.tag == DW_TAG_subprogram && walk.abbreviation.has_code)
            error = function_add(&walk);
    return error ? error : walk.error;
}

static int call_add(struct die_walk *walk)
{
    struct dwarf_context *context = walk->unit->dwarf->context;
    size_t position = context->scratch_calls.count;
    struct die die;
    int error = die_walk_read(walk, &die);
    if (!error)
        error = die_add_ranges(walk->unit, &die, position, &context->scratch_ranges);
    if (error)
        return error;

    struct call *call = vector_add(&context->scratch_calls, sizeof *call, context->arena);
    if (!call)
        return dwarf_exhausted(walk->unit->dwarf);
    *call = (struct call){
        .die = walk->offset,
        .depth = walk->depth,
        .file = (uint32_t)die_number(&die, FIELD_CALL_FILE),
        .line = (uint32_t)die_number(&die, FIELD_CALL_LINE),
        .column = (uint32_t)die_number(&die, FIELD_CALL_COLUMN),
        .discriminator = (uint32_t)die_number(&die, FIELD_DISCRIMINATOR),
    };
    return 0;
}

static int calls_gather(struct unit *unit, const struct function *function)
{
    struct dwarf_context *context = unit->dwarf->context;
    struct vector *gathered = &context->scratch_calls;
    gathered->count = context->scratch_ranges.count = 0;
    struct call *body = vector_add(gathered, sizeof *body, context->arena);
    if (!body)
        return dwarf_exhausted(unit->dwarf);
    *body = (struct call){.die = function->die};

    size_t open = 0;                     /* The innermost call whose DIE the walk is inside. */
    unsigned foreign_depth = UINT32_MAX; /* Of a nested function, whose calls are its own. */
    struct die_walk walk;
    die_walk_start(&walk, unit, function->die);
    while (die_walk_next(&walk)) {
        if (walk.depth > foreign_depth)
            continue;
        foreign_depth = walk.abbreviation.tag == DW_TAG_subprogram ? walk.depth : UINT32_MAX;
        for (const struct call *calls = gathered->items; calls[open].depth >= walk.depth;)
            open -= calls[open].to_caller;
        if (walk.abbreviation.tag != DW_TAG_inlined_subroutine)
            continue;

        int error = call_add(&walk);
        if (error)
            return error;
        size_t added = gathered->count - 1;
        ((struct call *)gathered->items)[added].to_caller = (uint32_t)(added - open);
        open = added;
    }
    return walk.error;
}

static int calls_list(struct unit *unit, struct function *function)
{
    struct dwarf_context *context = unit->dwarf->context;
    int error = calls_gather(unit, function);
    if (error)
        return error;
    function->calls = vector_copy(&context->scratch_calls, sizeof(struct call), context->arena);
    function->ranges =
        vector_copy(&context->scratch_ranges, sizeof(struct interval), context->arena);
    function->range_count = context->scratch_ranges.count;
    return function->calls && function->ranges ? 0 : dwarf_exhausted(unit->dwarf);
}

struct call *call_find(struct unit *unit, uint64_t address)
{
    struct dwarf_context *context = unit->dwarf->context;
    if (unit->functions_state == 0)
        unit->functions_state = outcome_of(functions_list(unit));
    if (!outcome_is_good(context, unit->functions_state, DEBUG_INFO))
        return NULL;
    const struct interval *found = intervals_find(&unit->function_ranges, address, context->arena);
    if (!found)
        return NULL;

    struct function *function = (struct function *)unit->functions.items + found->value;
    if (function->state == 0)
        function->state = outcome_of(calls_list(unit, function));
    if (!outcome_is_good(context, function->state, DEBUG_INFO))
        return NULL;

    /* A call's DIE follows its caller's, so the last range that holds the address is innermost. */
    for (size_t i = function->range_count; i-- > 0;) {
        const struct interval *range = &function->ranges[i];
        if (address - range->start < range->end - range->start)
            return &function->calls[range->value];
    }
    return &function->calls[0];
}
