/* Works out the caller from what is certain: a plain rule, a signal frame, or a runtime's hook. */
#include "walk/caller.h"

#include "walk/find.h"

/* A static program has these only if it can register code. */
#pragma weak caller_by_hook
#pragma weak space_release_code

int registers_read(const struct registers *registers, struct memory *memory, unsigned slot,
                   uint64_t *value)
{
    if (!(registers->known & SLOT_BIT(slot)))
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    if (registers->in_memory & SLOT_BIT(slot))
        return memory_load(memory, registers->words[slot],
                           arch_slot_size(memory->space->arch, slot), value);
    *value = registers->words[slot];
    return 0;
}

int cursor_read(struct cursor *cursor, unsigned slot, uint64_t *value)
{
    unspool_space *space = cursor->memory.space;
    if (slot == SLOT_SP && (cursor->flags & CURSOR_SP_IS_BOUND))
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    int error = registers_read(&cursor->registers, &cursor->memory, slot, value);
    if (error != UNSPOOL_ERROR_UNKNOWN_REGISTER)
        return error;
    if ((space->arch->constants & SLOT_BIT(slot)) && space->backend->read_constant)
        return space->backend->read_constant(space, slot, value);
    if (cursor->flags & CURSOR_SPARSE)
        cursor->flags |= CURSOR_WANTS_REGISTERS;
    return error;
}

void caller_start(const struct cursor *cursor, struct caller *caller)
{
    caller->registers = cursor->registers;
    caller->registers.visible_scratch = 0;
    caller->registers.pc_address = 0;
    caller->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    caller->cfa = 0;
    caller->signal_context = 0;
    caller->is_vouched_for = false;
    caller->flags = 0;
}

/* Where no pc has been read, a call has just written below the sp, unless a signal came instead. */
void cursor_distrust(struct cursor *cursor)
{
    const struct registers *registers = &cursor->registers;
    bool is_first_call = !registers->pc_address && !cursor->provenance.is_interrupted;
    memory_distrust(&cursor->memory,
                    is_first_call ? registers->words[SLOT_SP] - 1 : registers->pc_address);
}

void caller_set_sp(const struct cursor *cursor, struct caller *caller, uint64_t sp)
{
    caller->registers.words[SLOT_SP] = sp;
    caller->cfa = sp + cursor->memory.space->arch->cfa_bias;
}

int caller_load_pc(struct cursor *cursor, struct caller *caller, uint64_t address)
{
    caller->registers.pc_address = address & arch_address_mask(cursor->memory.space->arch);
    return memory_load(&cursor->memory, address, cursor->memory.word_size,
                       &caller->registers.words[SLOT_PC]);
}

/* A frame record can leave the stack pointer unknown. But a function that saves the frame pointer
 * on such a target also points it at that slot, which places the rest of the frame. */
static int anchor_by_frame_pointer(struct cursor *cursor, struct cache_value rule, uint64_t *anchor,
                                   struct caller *caller)
{
    if (rule_fp_position(rule) == 0)
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    int error = cursor_read(cursor, SLOT_FP, anchor);
    *anchor -= (uint64_t)((int64_t)rule_fp_position(rule) * cursor->memory.word_size);
    caller->provenance = cursor->provenance;
    return error;
}

static int find_anchor(struct cursor *cursor, struct cache_value rule, uint64_t *anchor,
                       struct caller *caller)
{
    unsigned base = SLOT_SP + (rule_flags(rule) & RULE_BASE_MASK);
    if (base == SLOT_SP && (cursor->flags & CURSOR_SP_IS_BOUND))
        return anchor_by_frame_pointer(cursor, rule, anchor, caller);
    int error = cursor_read(cursor, base, anchor);
    *anchor += (uint64_t)(int64_t)rule_offset(rule);
    return error;
}

int caller_by_rule(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    size_t word_size = cursor->memory.word_size;
    uint64_t anchor = 0;
    int error = find_anchor(cursor, rule, &anchor, caller);
    uint64_t sp = address_add(anchor, rule_sp_distance(rule), word_size);
    if (!error && rule_has(rule, RULE_REALIGNED))
        error = memory_load(&cursor->memory, anchor, word_size, &sp);
    caller_set_sp(cursor, caller, sp);
    if (!error)
        error = caller_load_pc(cursor, caller, address_add(sp, -rule_sp_distance(rule), word_size));
    if (error)
        return error;
    registers_apply_saves(&caller->registers, rule, anchor, word_size);
    if (rule_has(rule, RULE_PARTIAL))
        caller->registers.known &= SLOTS_ALWAYS_KNOWN | SLOT_BIT(SLOT_FP) | arch->constants;
    return 1;
}

/* Where a frame record gives only a bound on the stack pointer, the kernel makes a record of the
 * interrupted frame pointer and link register. A context is the true one if it has the same two. */
static bool matches_frame_record(struct cursor *cursor, uint64_t saved_fp)
{
    struct memory *memory = &cursor->memory;
    uint64_t record;
    if (cursor_read(cursor, SLOT_FP, &record) < 0)
        return false;
    for (size_t offset = 0; offset <= memory->word_size; offset += memory->word_size) {
        uint64_t in_record;
        uint64_t in_context;
        if (memory_load(memory, record + offset, memory->word_size, &in_record) < 0 ||
            memory_load(memory, saved_fp + offset, memory->word_size, &in_context) < 0 ||
            in_record != in_context)
            return false;
    }
    return true;
}

int caller_by_trampoline(struct cursor *cursor, const struct trampoline *trampoline,
                         struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    const struct register_layout *layout = arch->signal_context;
    const uint16_t *offsets = layout->offsets;
    struct registers *registers = &caller->registers;
    /* Less 1, to undo PRESENT. */
    uint64_t base = cursor->registers.words[SLOT_SP] + (uint64_t)(trampoline->context_offset - 1);
    if ((cursor->flags & CURSOR_SP_IS_BOUND) &&
        !matches_frame_record(cursor, base + offsets[SLOT_FP]))
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    registers->known &= SLOTS_ALWAYS_KNOWN | arch->constants;
    uint64_t floats_base = base;
    uint64_t header;
    if (layout->floats_shift &&
        memory_load(&cursor->memory, base + PRESENT(layout->header), sizeof header, &header) == 0)
        floats_base += layout->floats_shift(header);
    for (unsigned slot = SLOT_FP; slot < SLOT_LIMIT; slot++)
        if (offsets[slot] != 0)
            registers_set_address(registers, slot,
                                  (arch->floats & SLOT_BIT(slot) ? floats_base : base) +
                                      offsets[slot]);
    uint64_t sp = 0;
    int error = memory_load(&cursor->memory, base + offsets[SLOT_SP], arch->word_size, &sp);
    if (!error)
        error = caller_load_pc(cursor, caller, base + offsets[SLOT_PC]);
    caller_set_sp(cursor, caller, sp);
    caller->signal_context = trampoline->position == 0 ? base + 1 : 0;
    caller->provenance.method = UNSPOOL_METHOD_SIGNAL_FRAME;
    caller->provenance.is_interrupted = true;
    if (arch->late_faults && !error)
        caller->provenance.is_past_fault =
            arch->late_faults->is_past_fault(memory_load, &cursor->memory, base + 1,
                                             trampoline->signal_offset, registers->words[SLOT_PC]);
    return error ? error : 1;
}

/* An imprecise row may not hold in a prologue or an epilogue, where the fallbacks do better. */
static int check_imprecise_step(struct cursor *cursor, int result, struct caller *caller)
{
    uint64_t pc = caller->registers.words[SLOT_PC];
    if (!cursor->provenance.is_interrupted || caller->provenance.is_interrupted ||
        (result > 0 && is_return_site(cursor->memory.space, &cursor->checked, pc)))
        return result;
    caller_start(cursor, caller);
    return result < 0 ? result : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

int caller_by_lookup(struct cursor *cursor, struct caller *caller)
{
    unspool_space *space = cursor->memory.space;
    enum module_use use = memory_module_use(&cursor->memory);
    struct lookup lookup;
    int result = space_lookup(space, cursor_lookup_address(cursor), use, &lookup);
    if (!result && lookup_is_registered_as(&lookup, CODE_HOOK)) {
        space_release_code(&lookup.code);
        result = caller_by_hook ? caller_by_hook(cursor, &lookup.code, caller)
                                : UNSPOOL_ERROR_NO_UNWIND_DATA;
        if (result == UNSPOOL_ERROR_NO_UNWIND_DATA && lookup_next(&lookup, use) == 0)
            result = caller_by_row(cursor, &lookup, caller);
    } else if (!result) {
        result = caller_by_row(cursor, &lookup, caller);
    }
    lookup_release(&lookup);
    return lookup_has_precision(&lookup, RULES_AT_CALLS)
               ? check_imprecise_step(cursor, result, caller)
               : result;
}
