/* What the tables say of a function. A throw asks at every frame, twice, so it is cached. */
#include "walk/cursor.h"

/* How a description may be cached. */
struct keeping {
    int guard; /* -1 if it may not. */
    /* Unless 0, where the personality routine's address is. That is cached in its stead, because a
     * plug-in that is loaded again at the same address may be bound to a runtime elsewhere. */
    uint64_t personality_slot;
};

static int resolve(unspool_space *space, struct cfi_pointer pointer, uint64_t shift,
                   uint64_t *value)
{
    *value = pointer.value ? pointer.value + shift : 0;
    if (!pointer.is_indirect)
        return 0;
    return space_read_number(space, *value, space->arch->word_size, value);
}

static NOINLINE int describe_entry(unspool_space *space, const struct lookup *lookup,
                                   unspool_procedure *procedure)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    uint64_t shift = lookup->shift;
    const struct cfi_fde *fde = &lookup->code.fde;
    int error = lookup_row(lookup, true, &row);
    procedure->start = fde->start + shift;
    procedure->end = fde->end + shift;
    procedure->arguments_size = row.arguments_size;
    procedure->fde = fde->address ? fde->address + shift : 0;
    /* Registered code may have a range and no rows. */
    if (!error || error == UNSPOOL_ERROR_NO_UNWIND_DATA)
        error = resolve(space, fde->cie.personality, shift, &procedure->personality);
    return error ? error : resolve(space, fde->lsda, shift, &procedure->lsda);
}

static struct keeping keeping_for(const struct lookup *lookup)
{
    struct keeping keeping = {.guard = guard_for(lookup)};
    bool may_be_reloaded = keeping.guard > GUARD_NONE && keeping.guard != GUARD_RANGE;
    if (!may_be_reloaded)
        return keeping;
    const struct cfi_fde *fde = &lookup->code.fde;
    if (fde->lsda.is_indirect)
        keeping.guard = -1;
    if (fde->cie.personality.is_indirect) {
        keeping.personality_slot = fde->cie.personality.value + lookup->shift;
        /* Only the module's own memory is sure to be there for as long as the guard holds. */
        const struct module *module = lookup->query.module;
        if (!range_holds(module->start, module->end, keeping.personality_slot))
            keeping.guard = -1;
    }
    return keeping;
}

static NOINLINE int describe(unspool_space *space, uint64_t address, enum module_use use,
                             unspool_procedure *procedure, struct keeping *keeping)
{
    *procedure = (unspool_procedure){0};
    struct lookup lookup;
    int error = space_lookup(space, address, use, &lookup);
    if (!error)
        error = lookup.source ? describe_entry(space, &lookup, procedure)
                              : UNSPOOL_ERROR_NO_UNWIND_DATA;
    *keeping = error ? (struct keeping){.guard = -1} : keeping_for(&lookup);
    lookup_release(&lookup);
    return error;
}

static NOINLINE bool get_guarded_note(const struct cursor *cursor, uint64_t key, uint64_t address,
                                      struct cache_value *note)
{
    struct checked_modules checked = cursor->checked;
    return guarded_get(cursor->memory.space, &checked, memory_module_use(&cursor->memory), key,
                       address, note);
}

static ALWAYS_INLINE bool get_note(const struct cursor *cursor, const struct cache_table *table,
                                   enum note_kind kind, uint64_t address, struct cache_value *note)
{
    uint64_t key = note_key(kind, address);
    struct cache_hit hit;
    if (LIKELY(table_get(table, key, &hit) &&
               guard_holds(cursor->memory.space, &cursor->checked, &hit, address, table->floor))) {
        *note = hit.value;
    } else {
        struct cache_value guarded;
        if (!get_guarded_note(cursor, key, address, &guarded))
            return false;
        *note = guarded;
    }
    return rule_flags(*note) == (RULE_SPECIAL | kind);
}

/* It takes two notes. One holds the distance back to the start, whether the personality routine is
 * given by its slot, and the LSDA. The other holds the distance on to the end, the size of the
 * arguments, and that routine. Returns true if the slot has yet to be read. */
static ALWAYS_INLINE bool unpack(const struct cache_value notes[2], uint64_t address,
                                 unspool_procedure *procedure)
{
    *procedure = (unspool_procedure){.start = address - (uint32_t)notes[0].first,
                                     .end = address + (uint32_t)notes[1].first,
                                     .personality = notes[1].second,
                                     .lsda = notes[0].second,
                                     .arguments_size = rule_facts(notes[1])};
    return rule_facts(notes[0]);
}

static bool read_slot(unspool_space *space, unspool_procedure *procedure)
{
    struct cfi_pointer slot = {procedure->personality, .is_indirect = true};
    return resolve(space, slot, 0, &procedure->personality) == 0;
}

static NOINLINE UNCHECKED bool read_slot_for(const struct memory *memory,
                                             unspool_procedure *procedure)
{
    /* A frame that the thread will return to keeps its module loaded. */
    if (memory->is_live) {
        uintptr_t routine;
        memcpy(&routine, pointer_to(procedure->personality), sizeof routine);
        procedure->personality = routine;
        return true;
    }
    void *outer = memory_enter(memory);
    bool is_read = read_slot(memory->space, procedure);
    memory_leave(memory, outer);
    return is_read;
}

static bool recall(const struct cursor *cursor, uint64_t address, unspool_procedure *procedure)
{
    struct cache_table table = cache_view(&cursor->memory.space->cache);
    struct cache_value notes[2];
    if (!get_note(cursor, &table, NOTE_PROCEDURE_START, address, &notes[0]) ||
        !get_note(cursor, &table, NOTE_PROCEDURE_END, address, &notes[1]))
        return false;
    return !unpack(notes, address, procedure) || read_slot_for(&cursor->memory, procedure);
}

static void remember(unspool_space *space, uint64_t address, const unspool_procedure *procedure,
                     struct keeping keeping, uint64_t generation)
{
    unsigned guard = (unsigned)keeping.guard;
    uint64_t slot = keeping.personality_slot;
    if (procedure->end - procedure->start > UINT32_MAX || procedure->arguments_size > UINT8_MAX)
        return;
    struct cache_value start =
        rule_make((uint32_t)(address - procedure->start), RULE_SPECIAL | NOTE_PROCEDURE_START,
                  slot != 0, procedure->lsda);
    struct cache_value end =
        rule_make((uint32_t)(procedure->end - address), RULE_SPECIAL | NOTE_PROCEDURE_END,
                  (uint8_t)procedure->arguments_size, slot ? slot : procedure->personality);
    cache_put(&space->cache, note_key(NOTE_PROCEDURE_START, address), rule_guarded(start, guard),
              generation);
    cache_put(&space->cache, note_key(NOTE_PROCEDURE_END, address), rule_guarded(end, guard),
              generation);
}

int unspool_cursor_procedure(const unspool_cursor *cursor, unspool_procedure *procedure)
{
    const struct cursor *own = const_cursor_of(cursor);
    unspool_space *space = own->memory.space;
    uint64_t address = cursor_lookup_address(own);
    if (recall(own, address, procedure))
        return 0;
    uint64_t generation = cache_begin_miss(&space->cache);
    struct keeping keeping;
    void *outer = memory_enter(&own->memory);
    int error = describe(space, address, memory_module_use(&own->memory), procedure, &keeping);
    memory_leave(&own->memory, outer);
    procedure->fde = 0;
    if (keeping.guard >= 0)
        remember(space, address, procedure, keeping, generation);
    return error;
}

/* With a third note, of the FDE's address. libgcc asks for that at every frame that it steps. */
static bool recall_with_fde(unspool_space *space, uint64_t address, unspool_procedure *procedure)
{
    struct checked_modules checked = {0};
    struct cache_value notes[3];
    for (unsigned i = 0; i < COUNT_OF(notes); i++) {
        enum note_kind kind = NOTE_PROCEDURE_START + i;
        if (!guarded_get(space, &checked, USE_FRAME, note_key(kind, address), address, &notes[i]) ||
            rule_flags(notes[i]) != (RULE_SPECIAL | kind))
            return false;
    }
    bool has_slot = unpack(notes, address, procedure);
    procedure->fde = notes[2].second;
    return !has_slot || read_slot(space, procedure);
}

int unspool_space_procedure(unspool_space *space, uint64_t address, unspool_procedure *procedure)
{
    if (recall_with_fde(space, address, procedure))
        return 0;
    uint64_t generation = cache_begin_miss(&space->cache);
    struct keeping keeping;
    int error = describe(space, address, USE_FRAME, procedure, &keeping);
    if (keeping.guard < 0)
        return error;
    struct cache_value fde = rule_make(0, RULE_SPECIAL | NOTE_PROCEDURE_FDE, 0, procedure->fde);
    cache_put(&space->cache, note_key(NOTE_PROCEDURE_FDE, address),
              rule_guarded(fde, (unsigned)keeping.guard), generation);
    remember(space, address, procedure, keeping, generation);
    return 0;
}
