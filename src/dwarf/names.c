/* Finds a function's names, and qualifies them by their scopes for want of a demangled name. */
#include "dwarf/names.h"

#include "base/text.h"

static enum language language_for(uint16_t language)
{
    switch (language) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case DW_LANG_C_plus_plus_17:
    case DW_LANG_C_plus_plus_20:
    case DW_LANG_C_plus_plus_23:
    case DW_LANG_ObjC_plus_plus:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    default:
        return LANGUAGE_OTHER;
    }
}

/* An empty name is none (DWARF 5, section 2.15). */
static const char *name_read(struct unit *unit, const struct die *die, enum field field)
{
    const char *name = attribute_string(unit, die_field(die, field), DEBUG_INFO);
    return name && name[0] ? name : NULL;
}

static void names_take(struct die_names *names, struct unit *unit, const struct die *die,
                       bool linkage_suffices)
{
    names->tag = die->tag;
    names->is_external |= die_flag(die, FIELD_EXTERNAL);
    names->is_in_type_unit |= die_has(die, FIELD_SIGNATURE);
    /* After LTO only the declaration's unit states the true language. A partial unit may state
     * none. */
    if (unit->language)
        names->language = language_for(unit->language);
    if (!names->linkage_name)
        names->linkage_name = name_read(unit, die, FIELD_LINKAGE_NAME);
    if (!names->name && !(linkage_suffices && names->linkage_name))
        names->name = name_read(unit, die, FIELD_NAME);
}

void die_names_find(struct die_reference start, bool linkage_suffices, struct die_names *names)
{
    *names = (struct die_names){.declaration = start};
    struct die_reference at = start;
    for (unsigned references = 0; references <= DWARF_REFERENCES_MAX; references++) {
        struct die die;
        if (die_read(at.unit, at.offset, &die))
            return;
        names->declaration = at;
        names_take(names, at.unit, &die, linkage_suffices);

        enum field next = die_has(&die, FIELD_ORIGIN) ? FIELD_ORIGIN : FIELD_SPECIFICATION;
        if ((linkage_suffices && names->linkage_name) || !die_has(&die, next) ||
            attribute_reference(at.unit, die.fields[next], &at))
            return;
    }
    dwarf_note(start.unit->dwarf->context, UNSPOOL_ERROR_LIMIT, "a chain of references");
}

static bool tag_is_scope(uint16_t tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

/* A DIE does not point to its parent, so this lists the offsets that each scope spans. While a
 * scope is open, its `end` holds its depth and its `value` the rank of the open scope around it. */
static int scopes_list(struct unit *unit)
{
    struct vector *scopes = &unit->scopes.all;
    size_t open = 0;
    struct die_walk walk;
    die_walk_start(&walk, unit, unit->first_die);
    for (bool more = true; more;) {
        more = die_walk_next(&walk);
        struct interval *all = scopes->items;
        for (; open > 0 && (!more || all[open - 1].end >= walk.depth);
             open = (size_t)all[open - 1].value)
            all[open - 1].end = more ? walk.offset : unit->end;

        if (more && walk.abbreviation.has_children && tag_is_scope(walk.abbreviation.tag)) {
            if (!interval_add(scopes, walk.offset + 1, walk.depth, open,
                              unit->dwarf->context->arena))
                return dwarf_exhausted(unit->dwarf);
            open = scopes->count;
        }
    }
    return walk.error;
}

/* Moves `*die` to the innermost scope around it. Returns false if there is none. */
static bool scope_find(struct die_reference *die)
{
    struct unit *unit = die->unit;
    struct dwarf_context *context = unit->dwarf->context;
    if (unit->scopes_state == 0)
        unit->scopes_state = outcome_of(scopes_list(unit));
    if (!outcome_is_good(context, unit->scopes_state, DEBUG_INFO))
        return false;
    const struct interval *scope = intervals_find(&unit->scopes, die->offset, context->arena);
    if (scope)
        die->offset = scope->start - 1;
    return scope != NULL;
}

static void parts_join(struct text *text, const char *const *parts, size_t count)
{
    while (count-- > 0) {
        text_add(text, parts[count]);
        if (count > 0)
            text_add(text, "::");
    }
}

const char *die_names_qualify(const struct die_names *names)
{
    if (!names->name || names->language == LANGUAGE_OTHER)
        return names->name;

    const char *parts[DWARF_SCOPES_MAX + 1] = {names->name};
    size_t count = 1;
    struct die_names scope = *names;
    while (count <= DWARF_SCOPES_MAX && scope_find(&scope.declaration)) {
        die_names_find(scope.declaration, false, &scope);
        /* clang leaves such a class's name to the type unit, which is not read. */
        if (!scope.name && scope.is_in_type_unit)
            return NULL;
        const char *unnamed = scope.tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
        parts[count] = count == DWARF_SCOPES_MAX ? "..." : scope.name ? scope.name : unnamed;
        count++;
    }
    if (count == 1)
        return names->name;

    struct text measure = text_over(NULL, 0);
    parts_join(&measure, parts, count);
    char *qualified = dwarf_allocate(names->declaration.unit->dwarf, measure.length + 1);
    if (qualified) {
        struct text text = text_over(qualified, measure.length + 1);
        parts_join(&text, parts, count);
    }
    return qualified;
}
