/* Works out the caller where there is no table: by inference, by a frame record, or by there being
 * no frame. */
#include "walk/caller.h"
#include "walk/find.h"

static uint64_t word_at(const struct cursor *cursor, uint64_t base, int index)
{
    return base + (uint64_t)((int64_t)index * cursor->memory.word_size);
}

static bool is_plausible(struct cursor *cursor, const struct caller *caller)
{
    unspool_space *space = cursor->memory.space;
    return is_return_site(space, &cursor->checked,
                          caller->registers.words[SLOT_PC] & return_address_mask(space));
}

/* Steps a function that has pushed `pushed` words since it was called, and changed nothing else. */
static int leave_entry(struct cursor *cursor, int pushed, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    struct registers *registers = &caller->registers;
    uint64_t top = word_at(cursor, cursor->registers.words[SLOT_SP], pushed);
    caller_set_sp(cursor, caller, top + arch->call_pushes);
    if (arch->call_pushes)
        return caller_load_pc(cursor, caller, top);
    return cursor_read(cursor, SLOT_LINK, &registers->words[SLOT_PC]);
}

/* Between the push of the frame pointer and the move to it, the register equals the top of the
 * stack. */
static bool is_half_built(struct cursor *cursor)
{
    uint64_t fp;
    uint64_t top;
    uint64_t sp = cursor->registers.words[SLOT_SP];
    return cursor->memory.space->arch->call_pushes && cursor_read(cursor, SLOT_FP, &fp) == 0 &&
           memory_load(&cursor->memory, sp, cursor->memory.word_size, &top) == 0 && top == fp;
}

/* Reads the address that a record's offsets count from. */
static int find_record(struct cursor *cursor, const struct frame_record *record, uint64_t *base)
{
    int error = cursor_read(cursor, record->slot, base);
    if (error || record->slot != SLOT_SP)
        return error;
    return memory_load(&cursor->memory, *base, cursor->memory.word_size, base);
}

static int follow_record(struct cursor *cursor, const struct frame_record *record,
                         struct caller *caller)
{
    uint64_t base;
    int error = find_record(cursor, record, &base);
    if (error)
        return error;
    caller_set_sp(cursor, caller, word_at(cursor, base, record->cfa));
    if (!may_be_frame_record(base, cursor->registers.words[SLOT_SP], cursor->memory.word_size))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    return caller_load_pc(cursor, caller, word_at(cursor, base, record->return_address));
}

/* Finishes what follow_record began, once it is known to be the right record. */
static void accept_record(const struct cursor *cursor, const struct frame_record *record,
                          struct caller *caller)
{
    if (record->slot != SLOT_SP)
        registers_set_address(&caller->registers, record->slot,
                              word_at(cursor, caller->cfa, record->previous - record->cfa));
    caller->registers.known &= ~SLOT_BIT(SLOT_LINK);
    caller->provenance.method = UNSPOOL_METHOD_FRAME_POINTER;
    if (!record->cfa_is_exact)
        caller->flags |= CURSOR_SP_IS_BOUND;
}

static int accept_entry(struct caller *caller, unsigned fallback)
{
    caller->registers.known &= ~SLOT_BIT(SLOT_LINK);
    caller->provenance =
        (struct provenance){.method = UNSPOOL_METHOD_GUESS, .fallback = (uint8_t)fallback};
    caller->flags |= CURSOR_GUESSED;
    return 1;
}

int caller_by_declaration(struct cursor *cursor, bool is_at_edge, struct caller *caller)
{
    if (is_at_edge || (cursor->provenance.is_interrupted && is_half_built(cursor))) {
        int error = leave_entry(cursor, !is_at_edge, caller);
        return error ? error : accept_entry(caller, 0);
    }
    const struct frame_record *record = &cursor->memory.space->arch->frame_records[0];
    int error = follow_record(cursor, record, caller);
    if (error)
        return error;
    accept_record(cursor, record, caller);
    /* UNSPOOL_JIT_FRAME_POINTER promises that the record is at the top of the frame. */
    caller->flags &= (uint8_t)~CURSOR_SP_IS_BOUND;
    return 1;
}

static bool guess_entry(struct cursor *cursor, struct caller *caller)
{
    if (leave_entry(cursor, 0, caller) == 0 && is_plausible(cursor, caller))
        return true;
    return is_half_built(cursor) && leave_entry(cursor, 1, caller) == 0 &&
           is_plausible(cursor, caller);
}

/* HotSpot's interpreter pushes a return address and jumps, so no call precedes that address. A
 * compiler's code never does so, and is held to the stricter test. */
static bool stays_in_generated_code(struct cursor *cursor, const struct caller *caller)
{
    unspool_space *space = cursor->memory.space;
    return space->backend->are_anonymous_code &&
           space->backend->are_anonymous_code(space, cursor->registers.words[SLOT_PC],
                                              caller->registers.words[SLOT_PC]);
}

static int guess_record(struct cursor *cursor, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    for (unsigned i = 0; i < arch->frame_records_count; i++) {
        const struct frame_record *record = &arch->frame_records[i];
        int error = follow_record(cursor, record, caller);
        /* In the middle of a chain, a record past the end of the copy is likely a true one. */
        if (error == UNSPOOL_ERROR_END_OF_SNAPSHOT &&
            cursor->provenance.method == UNSPOOL_METHOD_FRAME_POINTER)
            return error;
        if (error || !(is_plausible(cursor, caller) || stays_in_generated_code(cursor, caller)))
            continue;
        /* The function may have changed any other register, and saved it who knows where. */
        caller->registers.known &= SLOTS_ALWAYS_KNOWN | arch->constants;
        accept_record(cursor, record, caller);
        caller->provenance.fallback = UNSPOOL_FALLBACK_FRAME_POINTER;
        bool is_proved = (record->is_mandatory && !cursor->provenance.is_interrupted) ||
                         inference_on_record(caller->inferred) == RECORD_KEPT;
        caller->flags |= is_proved ? CURSOR_INFERRED : CURSOR_GUESSED;
        return 1;
    }
    return UNSPOOL_ERROR_NO_UNWIND_DATA;
}

/* The psABIs end a chain with a zero frame pointer. But any code may leave a zero in that register,
 * so it counts only at the entry point, or at the end of a chain through code without tables. A
 * declared record says nothing of its caller, and a backtrace steps it as it does a table's. */
static bool ends_chain(struct cursor *cursor, unsigned facts)
{
    const struct frame_record *record = &cursor->memory.space->arch->frame_records[0];
    uint64_t fp;
    bool is_expected = record->is_mandatory ||
                       cursor->provenance.fallback == UNSPOOL_FALLBACK_FRAME_POINTER ||
                       (facts & FACT_PROCESS_ENTRY);
    return is_expected && !cursor->provenance.is_interrupted &&
           find_record(cursor, record, &fp) == 0 && fp == 0;
}

static unsigned entry_fallback(struct cursor *cursor, unsigned facts)
{
    uint8_t byte;
    bool is_wild =
        (facts & FACT_NOT_CODE) ||
        (!(facts & FACT_IN_CODE) &&
         source_read(&cursor->memory.space->memory, cursor_lookup_address(cursor), &byte, 1) < 0);
    return is_wild ? UNSPOOL_FALLBACK_WILD_CALL : UNSPOOL_FALLBACK_LEAF;
}

static int try_guesses(struct cursor *cursor, unsigned facts, struct caller *caller)
{
    enum record_evidence evidence = inference_on_record(caller->inferred);
    bool may_lack_frame = cursor->provenance.is_interrupted && evidence != RECORD_KEPT;
    unsigned fallback = may_lack_frame ? entry_fallback(cursor, facts) : 0;
    if ((cursor->fallbacks & fallback) && guess_entry(cursor, caller))
        return accept_entry(caller, fallback);
    /* Inference looks for a frame pointer, which a back chain does without. */
    bool has_back_chain = cursor->memory.space->arch->frame_records[0].slot == SLOT_SP;
    return (has_back_chain || evidence != RECORD_NOT_KEPT) &&
                   (cursor->fallbacks & UNSPOOL_FALLBACK_FRAME_POINTER)
               ? guess_record(cursor, caller)
               : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

/* A guess may read only what the kernel has checked for it. But the frame pointer's own slot was
 * named by an exact rule, so that is read first, and lent to the guesses as a value. */
static int guess(struct cursor *cursor, unsigned facts, struct caller *caller)
{
    struct registers *registers = &cursor->registers;
    const uint64_t in_memory = registers->in_memory;
    const uint64_t word = registers->words[SLOT_FP];
    uint64_t fp;
    caller_start(cursor, caller);
    if (cursor->memory.is_live && registers_read(registers, &cursor->memory, SLOT_FP, &fp) == 0) {
        registers->words[SLOT_FP] = fp;
        registers->in_memory &= ~SLOT_BIT(SLOT_FP);
    }
    cursor_distrust(cursor);
    int result = try_guesses(cursor, facts, caller);
    registers->words[SLOT_FP] = word;
    registers->in_memory = in_memory;
    return result;
}

int caller_by_fallback(struct cursor *cursor, unsigned facts, struct caller *caller)
{
    /* What a guess fails to read is not the walk's fault address. */
    uint64_t fault = cursor->memory.fault;
    int result = caller_by_inference(cursor, caller);
    if (result == UNSPOOL_ERROR_NO_UNWIND_DATA)
        result = ends_chain(cursor, facts) ? 0 : guess(cursor, facts, caller);
    if (result > 0 && cursor->memory.space->proofs)
        cursor->memory.space->proofs->prove_guess(cursor, caller);
    if (result != UNSPOOL_ERROR_END_OF_SNAPSHOT)
        cursor->memory.fault = fault;
    return result;
}

/* Where the two agree the table is preferred, since a program may resume through its frames. */
int caller_by_imprecise_table(struct cursor *cursor, struct caller *caller)
{
    int result = caller_by_inference(cursor, caller);
    uint64_t pc = caller->registers.words[SLOT_PC];
    uint64_t cfa = caller->cfa;
    caller_start(cursor, caller);
    if (result == UNSPOOL_ERROR_NO_UNWIND_DATA)
        return result;
    if (result > 0 && caller_by_lookup(cursor, caller) > 0 && caller->cfa == cfa &&
        caller->registers.words[SLOT_PC] == pc)
        return 1;
    caller_start(cursor, caller);
    return caller_by_inference(cursor, caller);
}
