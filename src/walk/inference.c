/* Works out the caller by a rule that is inferred from the instructions, and caches that rule.
 *
 * Inference is asked here, after every source of rules, and not in their list. It has to know
 * whether the pc is a return address, a cursor may switch it off, and it overrules a table that is
 * true only at calls. */
#include "decoder.h"
#include "infer/infer.h"
#include "walk/caller.h"
#include "walk/find.h"

/* A plain rule takes the place of the tables' "no data" in the cache. Any other answer is a note:
 *
 *   first    bits 0-7    NOTE_* flags
 *                 8-31   the CFA's offset, signed
 *                 40-47  the slot of its base register
 *   second   bits 0-15   for NOTE_LOADED_CFA, where it is loaded from, in words from the base
 *                 16-63  a place for the return address, and for each of two frame pointers
 *
 * A place is a PLACE_* in two bits, under a signed number of words or a slot. */
enum {
    NOTE_HAS_ROW = 1 << 0,
    NOTE_OUTERMOST = 1 << 1,
    NOTE_LOADED_CFA = 1 << 2,
    NOTE_LOSES_REGISTERS = 1 << 3, /* The row saves some that the note has no room for. */
    NOTE_DOUBTFUL = 1 << 4,
    NOTE_KEEPS_NO_RECORD = 1 << 5,
    NOTE_KEEPS_RECORD = 1 << 6,
    NOTE_GAVE_UP = 1 << 7, /* A longer search may find a row. */
    NOTE_FLAG_BITS = 8,
    NOTE_FIELD_BITS = 16,
    NOTE_PLACES = 3
};

enum {
    PLACE_LOST,
    PLACE_SLOT,
    PLACE_FROM_CFA,
    PLACE_FROM_BASE,
    PLACE_KINDS
};

/* Thumb code has a frame pointer of its own. Elsewhere the two are the same. */
static unsigned slot_of_place(const struct arch *arch, unsigned index)
{
    unsigned slot = index == 0 ? SLOT_LINK : SLOT_FP;
    for (unsigned i = 0; index == 2 && i < arch->frame_records_count; i++)
        slot = (unsigned)max_u64(slot, arch->frame_records[i].slot);
    return slot;
}

static int64_t place_of(const struct arch *arch, const struct cfi_rule *rule, unsigned slot)
{
    if (!rule)
        return slot * PLACE_KINDS + PLACE_SLOT;
    if (rule->kind == UNSPOOL_CFI_REGISTER) {
        int home = arch_slot(arch, (uint64_t)rule->operand);
        return home < 0 ? PLACE_LOST : home * PLACE_KINDS + PLACE_SLOT;
    }
    int32_t place = rule->operand / arch->word_size * PLACE_KINDS +
                    (rule->kind == UNSPOOL_CFI_OFFSET ? PLACE_FROM_CFA : PLACE_FROM_BASE);
    bool fits = rule->operand % arch->word_size == 0 && place == (int16_t)place;
    return rule->kind != UNSPOOL_CFI_UNDEFINED && fits ? place : PLACE_LOST;
}

static struct cache_value make_note(uint32_t low, int base, uint64_t fields)
{
    return rule_make(low, RULE_SPECIAL | NOTE_INFERRED, (uint8_t)base, fields);
}

static struct cache_value note_from_row(const struct arch *arch, const struct cfi_row *row,
                                        unsigned flags)
{
    int base = arch_slot(arch, row->cfa.column);
    int32_t words = row->cfa.operand / arch->word_size;
    if (base < 0 || words != (int16_t)words || row->cfa.operand % arch->word_size != 0)
        return NOTHING_INFERRED;
    uint64_t fields = (uint16_t)words;
    unsigned placed = 0;
    for (unsigned i = 0; i < NOTE_PLACES; i++) {
        unsigned slot = slot_of_place(arch, i);
        const struct cfi_rule *rule =
            cfi_row_rule(row, i == 0 ? row->return_column : arch_column(arch, slot));
        placed += rule && (i < 2 || slot != SLOT_FP);
        fields |= (uint64_t)(uint16_t)place_of(arch, rule, slot) << (i + 1) * NOTE_FIELD_BITS;
    }
    flags |= NOTE_HAS_ROW | (row->cfa.kind == CFI_LOADED_CFA ? NOTE_LOADED_CFA : 0) |
             (placed < row->count ? NOTE_LOSES_REGISTERS : 0);
    return make_note((uint32_t)row->cfa_offset << NOTE_FLAG_BITS | flags, base, fields);
}

/* A function that keeps a frame record saves the frame pointer next to the return address. */
static bool keeps_no_record(struct cache_value plain)
{
    int position = rule_fp_position(plain);
    return !rule_has(plain, RULE_BASE_MASK) && position != 1 && position != -1;
}

static struct cache_value pack_row(const struct arch *arch, const struct cfi_row *row,
                                   enum inferred grade, bool is_generated)
{
    const struct cfi_rule *ra = cfi_row_rule(row, row->return_column);
    if (ra && ra->kind == UNSPOOL_CFI_UNDEFINED)
        return make_note(NOTE_OUTERMOST, 0, 0);
    bool is_from_sp = arch_slot(arch, row->cfa.column) == SLOT_SP;
    struct cache_value rule = rule_special(0, 0, 0);
    if (row->cfa.kind == UNSPOOL_CFI_REGISTER && grade > INFERRED_GUESS)
        rule = rule_from_row(arch, NULL, row);
    if (!rule_has(rule, RULE_SPECIAL))
        return (struct cache_value){rule.first | (uint64_t)RULE_INFERRED << 32, rule.second};
    return note_from_row(arch, row,
                         grade == INFERRED_GUESS       ? NOTE_DOUBTFUL
                         : is_from_sp && !is_generated ? NOTE_KEEPS_NO_RECORD
                                                       : 0);
}

/* A return address names its instruction set. For an interrupted pc a status register does. */
static void find_mode(struct cursor *cursor, struct infer_request *request)
{
    const struct arch *arch = request->arch;
    uint64_t status;
    if (request->is_return) {
        request->knows_mode = true;
        request->mode = (uint8_t)(cursor->registers.words[SLOT_PC] & arch->mode_bits);
    } else if (arch->mode_flag &&
               registers_read(&cursor->registers, &cursor->memory, arch->mode_slot, &status) == 0) {
        request->knows_mode = true;
        request->mode = status & arch->mode_flag ? arch->mode_bits : 0;
    }
}

/* After a late fault the code goes on at the pc, unless a trap is before it. */
static COLD uint64_t place_after_fault(unspool_space *space, uint64_t pc)
{
    const struct late_faults *faults = space->arch->late_faults;
    uint8_t code[sizeof faults->trap];
    bool follows_trap = source_read(&space->memory, pc - sizeof code, code, sizeof code) == 0 &&
                        memcmp(code, faults->trap, sizeof code) == 0;
    return follows_trap ? pc - sizeof code : pc;
}

/* Says what to infer. Returns the guard for the answer, or -1 if that must not be cached. */
static NOINLINE int prepare_request(struct cursor *cursor, bool avoids_fp,
                                    struct infer_request *request)
{
    unspool_space *space = cursor->memory.space;
    bool is_return = !cursor->provenance.is_interrupted;
    uint64_t address = cursor_lookup_address(cursor);
    *request = (struct infer_request){.arch = space->arch,
                                      .memory = &space->memory,
                                      .code_end = arch_address_mask(space->arch),
                                      .pc = address + is_return,
                                      .is_from_start = avoids_fp,
                                      .avoids_fp = avoids_fp,
                                      .is_return = is_return,
                                      .is_generated = true};
    if (cursor->provenance.is_past_fault)
        request->pc = place_after_fault(space, address + 1);
    find_mode(cursor, request);
    struct lookup lookup;
    enum module_use use = memory_module_use(&cursor->memory);
    int error = avoids_fp ? space_lookup(space, address, use, &lookup)
                          : lookup_begin(space, address, use, &lookup);
    const struct module *module = lookup.owner ? lookup.owner : lookup.query.module;
    if (module && module->space == space &&
        address - module->layout.code.address < module->layout.code.size) {
        request->code_start = module->layout.code.address;
        request->code_end = module->layout.code.address + module->layout.code.size;
        request->module_entry = module->layout.entry;
        request->is_generated = false;
    }
    if (avoids_fp && !error && lookup.source)
        request->function_start = lookup.code.fde.start + lookup.shift;
    int guard = error ? -1 : guard_for(&lookup);
    lookup_release(&lookup);
    return guard;
}

static NOINLINE struct cache_value run_request(const struct infer_request *request)
{
    struct cfi_rule rules[INFERRED_RULES_LIMIT];
    struct cfi_row row = {.rules = rules, .capacity = INFERRED_RULES_LIMIT};
    enum inferred grade = infer_row(request, &row);
    if (grade == INFERRED_RECORD)
        return make_note(NOTE_KEEPS_RECORD, 0, 0);
    if (grade == INFERRED_NOTHING)
        return make_note(request->is_brief && !request->is_generated ? NOTE_GAVE_UP : 0, 0, 0);
    return pack_row(request->arch, &row, grade, request->is_generated);
}

/* Tells whether following the frame pointer would do as well as a plain rule. */
static bool describes_record(struct cursor *cursor, struct cache_value plain)
{
    uint64_t fp;
    int64_t slot = rule_offset(plain) + (int64_t)rule_fp_position(plain) * cursor->memory.word_size;
    const struct frame_record *record = &cursor->memory.space->arch->frame_records[0];
    if (rule_has(plain, RULE_BASE_MASK))
        return (rule_flags(plain) & RULE_BASE_MASK) == RULE_BASE_IS_FP &&
               slot == (int64_t)record->previous * cursor->memory.word_size;
    return !keeps_no_record(plain) &&
           (!cursor->provenance.is_interrupted || cursor->memory.space->arch->call_pushes) &&
           registers_read(&cursor->registers, &cursor->memory, SLOT_FP, &fp) == 0 &&
           fp == cursor->registers.words[SLOT_SP] + (uint64_t)slot;
}

/* Most generated code keeps a frame record, and its bodies are long and read through the kernel.
 * What keeps none under a caller that does is mostly a stub or a trampoline, which is short. In a
 * module, an interrupted pc seldom comes twice, so no long search for it pays. */
static bool is_near_record(struct cursor *cursor)
{
    enum {
        USUAL_FRAME_LIMIT = 2048
    };
    uint64_t fp;
    uint64_t sp = cursor->registers.words[SLOT_SP];
    return (cursor->fallbacks & UNSPOOL_FALLBACK_FRAME_POINTER) &&
           registers_read(&cursor->registers, &cursor->memory, SLOT_FP, &fp) == 0 &&
           may_be_frame_record(fp, sp, cursor->memory.word_size) && fp - sp < USUAL_FRAME_LIMIT;
}

/* Code in a module may hold any pointer to the stack in that register, and has more to lose. */
static NOINLINE bool is_near_plausible_record(struct cursor *cursor)
{
    const struct frame_record *record = &cursor->memory.space->arch->frame_records[0];
    struct memory memory = cursor->memory;
    uint64_t word;
    memory_distrust(&memory, 0);
    return is_near_record(cursor) &&
           registers_read(&cursor->registers, &memory, SLOT_FP, &word) == 0 &&
           memory_load(&memory,
                       address_add(word, (int64_t)record->return_address * memory.word_size,
                                   memory.word_size),
                       memory.word_size, &word) == 0 &&
           is_return_site(memory.space, &cursor->checked, word);
}

/* A local walk saves a long search at the price of doubt. Any other saves it only where the stack
 * proves the record. */
static bool brief_search_will_do(struct cursor *cursor)
{
    const unspool_space *space = cursor->memory.space;
    if (space->proofs)
        return space->proofs->has_sure_record(cursor);
    return cursor->provenance.is_interrupted && space->arch->decoder->trusts_near_record &&
           is_near_plausible_record(cursor);
}

/* Generated code may be rewritten unannounced, so no row of it may be kept. What may be kept is
 * that it is left to the frame pointer, as most of it is. */
static NOINLINE struct cache_value
prefer_record(struct cursor *cursor, const struct infer_request *request, struct cache_value rule)
{
    return request->is_generated && rule_is_inferred(rule) && describes_record(cursor, rule)
               ? inference_of_record()
               : rule;
}

struct cache_value inference_run(struct cursor *cursor, const struct infer_request *request)
{
    return prefer_record(cursor, request, run_request(request));
}

struct cache_value inference_of_record(void)
{
    return make_note(NOTE_KEEPS_RECORD, 0, 0);
}

struct cache_value inference_given_up(void)
{
    return make_note(NOTE_GAVE_UP, 0, 0);
}

/* A key serves both an interrupted pc and the return address after it. Only one of those can be
 * real, so a plain rule may stand for both, but a failure for one must not hide the other. */
static enum note_kind kind_of_note(const struct cursor *cursor)
{
    return cursor->provenance.is_interrupted ? NOTE_INFERRED : NOTE_INFERRED_RETURN;
}

NOINLINE struct cache_value inference_find(struct cursor *cursor, struct cache_value from_tables)
{
    unspool_space *space = cursor->memory.space;
    uint64_t address = cursor_lookup_address(cursor);
    uint64_t key = note_key(kind_of_note(cursor), address);
    struct cache_value rule;
    if (guarded_get(space, &cursor->checked, memory_module_use(&cursor->memory), key, address,
                    &rule) &&
        (rule_is_inferred(rule) ||
         (rule_flags(rule) == (RULE_SPECIAL | NOTE_INFERRED) &&
          (!(rule.first & NOTE_GAVE_UP) || brief_search_will_do(cursor)))))
        return rule;
    uint64_t generation = cache_begin_miss(&space->cache);
    struct infer_request request;
    int guard = prepare_request(cursor, false, &request);
    const bool lacks_table = rule_action(from_tables, false) == ACTION_NO_DATA &&
                             rule_action(from_tables, true) == ACTION_NO_DATA;
    if (!space->proofs)
        request.is_brief =
            request.is_generated ? is_near_record(cursor) : brief_search_will_do(cursor);
    /* A local walk has no stack for the frame of inference_run. */
    rule = space->proofs && lacks_table ? space->proofs->infer(cursor, &request)
                                        : prefer_record(cursor, &request, run_request(&request));
    bool is_plain = rule_is_inferred(rule);
    if (guard < 0 || (request.is_generated && guard != GUARD_RANGE && inference_has_row(rule)))
        return rule;
    if (is_plain && lacks_table)
        key = address;
    cache_put(&space->cache, key, rule_guarded(rule, (unsigned)guard), generation);
    return rule;
}

NOINLINE struct cache_value inference_find_without_fp(struct cursor *cursor)
{
    struct infer_request request;
    prepare_request(cursor, true, &request);
    return request.function_start || !request.is_generated ? run_request(&request)
                                                           : NOTHING_INFERRED;
}

struct cache_value inference_find_by_call(struct cursor *cursor, uint64_t return_address)
{
    struct infer_request request;
    prepare_request(cursor, false, &request);
    request.guessed_return = return_address;
    return run_request(&request);
}

static int64_t field_of(struct cache_value note, unsigned index)
{
    return (int16_t)(note.second >> index * NOTE_FIELD_BITS);
}

static int caller_by_note(struct cursor *cursor, struct cache_value note, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    struct registers *registers = &caller->registers;
    unsigned base_slot = rule_facts(note);
    uint64_t base = 0;
    int error =
        base_slot < SLOT_LIMIT ? cursor_read(cursor, base_slot, &base) : UNSPOOL_ERROR_BAD_CFI;
    uint64_t cfa = base;
    if (!error && (note.first & NOTE_LOADED_CFA))
        error = memory_load(&cursor->memory,
                            address_add(base, field_of(note, 0) * arch->word_size, arch->word_size),
                            arch->word_size, &cfa);
    if (error)
        return error;
    caller->cfa = address_add(cfa, rule_offset(note) >> NOTE_FLAG_BITS, arch->word_size);
    if (note.first & NOTE_LOSES_REGISTERS)
        registers->known &= SLOTS_ALWAYS_KNOWN | arch->constants;
    for (unsigned i = 0; i < NOTE_PLACES; i++) {
        unsigned slot = slot_of_place(arch, i);
        int64_t kind = field_of(note, i + 1) & (PLACE_KINDS - 1);
        int64_t number = (field_of(note, i + 1) - kind) / PLACE_KINDS;
        uint64_t value;
        registers->known &= ~SLOT_BIT(slot);
        if (kind >= PLACE_FROM_CFA)
            registers_set_address(registers, slot,
                                  address_add(kind == PLACE_FROM_CFA ? caller->cfa : base,
                                              number * arch->word_size, arch->word_size));
        else if (kind == PLACE_SLOT && (uint64_t)number < SLOT_LIMIT &&
                 cursor_read(cursor, (unsigned)number, &value) == 0)
            registers_set_value(registers, slot, value);
    }
    if (registers->in_memory & SLOT_BIT(SLOT_LINK))
        registers->pc_address = registers->words[SLOT_LINK];
    registers->words[SLOT_SP] = caller->cfa - arch->cfa_bias;
    error = registers_read(registers, &cursor->memory, SLOT_LINK, &registers->words[SLOT_PC]);
    registers->known &= ~SLOT_BIT(SLOT_LINK);
    registers->visible_scratch = 0;
    return error ? error : 1;
}

/* A frame lies above its sp, so a rule whose base register is far below that is wrong. To find that
 * out by reading there could take a system call. */
static bool has_wild_base(struct cursor *cursor, struct cache_value rule)
{
    enum {
        SLACK = 64 << 10
    };
    unsigned slot =
        rule_is_inferred(rule) ? SLOT_SP + (rule_flags(rule) & RULE_BASE_MASK) : rule_facts(rule);
    uint64_t base;
    uint64_t sp = cursor->registers.words[SLOT_SP];
    return slot < SLOT_LIMIT &&
           registers_read(&cursor->registers, &cursor->memory, slot, &base) == 0 && sp > SLACK &&
           base < sp - SLACK;
}

int caller_by_inference(struct cursor *cursor, struct caller *caller)
{
    unspool_space *space = cursor->memory.space;
    struct cache_value rule = caller->inferred;
    bool is_plain = rule_is_inferred(rule);
    if (!inference_has_row(rule))
        return rule.first & NOTE_OUTERMOST ? 0 : UNSPOOL_ERROR_NO_UNWIND_DATA;
    if (has_wild_base(cursor, rule))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    if (!is_plain && (rule.first & NOTE_DOUBTFUL))
        cursor_distrust(cursor);
    int result =
        is_plain ? caller_by_rule(cursor, rule, caller) : caller_by_note(cursor, rule, caller);
    /* No longer copy would reach below the stack pointer, so a rule that reads there is wrong. */
    if (result == UNSPOOL_ERROR_END_OF_SNAPSHOT &&
        cursor->memory.fault >= cursor->registers.words[SLOT_SP])
        return result;
    if (result < 0)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    uint64_t pc = caller->registers.words[SLOT_PC] & return_address_mask(space);
    /* Where a register carries the return address, start-up code clears that to end the stack. */
    uint64_t fp;
    if (pc == 0 && !space->arch->call_pushes && is_plain && !cursor->provenance.is_interrupted &&
        registers_read(&caller->registers, &cursor->memory, SLOT_FP, &fp) == 0 && fp == 0)
        return 0;
    if (!is_return_site(space, &cursor->checked, pc))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    caller->registers.known &= ~space->arch->floats;
    caller->provenance = PROVENANCE_INFERRED;
    caller->flags |= CURSOR_INFERRED;
    if (!is_plain && (rule.first & NOTE_DOUBTFUL))
        caller->flags |= CURSOR_GUESSED;
    return 1;
}

bool inference_has_row(struct cache_value inferred)
{
    return rule_is_inferred(inferred) || (inferred.first & NOTE_HAS_ROW);
}

enum record_evidence inference_on_record(struct cache_value inferred)
{
    if (rule_is_inferred(inferred))
        return keeps_no_record(inferred) ? RECORD_NOT_KEPT : RECORD_UNKNOWN;
    if (inferred.first & NOTE_KEEPS_RECORD)
        return RECORD_KEPT;
    return inferred.first & NOTE_KEEPS_NO_RECORD ? RECORD_NOT_KEPT : RECORD_UNKNOWN;
}
