/* The proofs that a frame pointer, or a guess, has skipped no frame. */
#include "remote/proofs.h"

#include "infer/infer.h"
#include "remote/remote.h"
#include "remote/verdicts.h"
#include "walk/find.h"

enum {
    SEARCHED_WORDS_LIMIT = 128
};

/* A function with no record of its own would have its return address between `start` and `end`, the
 * slot that a record gave. So if no word there points to code, no frame has been skipped. A copy of
 * its own pc, which HotSpot leaves when it calls compiled code, could not be the only such word.
 * The address may also be in a register, or in code that is not listed, so a row that leads
 * somewhere counts for more than this. */
static bool skips_nothing(const struct cursor *cursor, uint64_t start, uint64_t end)
{
    struct memory memory = cursor->memory;
    unspool_space *space = memory.space;
    const uint64_t pc = cursor->registers.words[SLOT_PC];
    if (remote_is_code(space, pc) <= 0 ||
        (cursor->provenance.is_interrupted && !space->arch->call_pushes) ||
        end - start > (uint64_t)SEARCHED_WORDS_LIMIT * memory.word_size)
        return false;
    for (uint64_t word, slot = start; slot < end; slot += memory.word_size) {
        if (memory_load(&memory, slot, memory.word_size, &word) < 0)
            return false;
        word &= return_address_mask(space);
        if (word != pc && remote_is_code(space, word) > 0)
            return false;
    }
    return true;
}

/* Returns where the frame pointer's record has its return address, or 0 if it is no record. */
static uint64_t find_return_slot(struct cursor *cursor)
{
    struct memory memory = cursor->memory;
    unspool_space *space = memory.space;
    const struct frame_record *record = &space->arch->frame_records[0];
    uint64_t fp, pc;
    if (!(cursor->fallbacks & UNSPOOL_FALLBACK_FRAME_POINTER) || record->slot != SLOT_FP ||
        registers_read(&cursor->registers, &memory, SLOT_FP, &fp) < 0 ||
        !may_be_frame_record(fp, cursor->registers.words[SLOT_SP], memory.word_size))
        return 0;
    const uint64_t slot =
        address_add(fp, (int64_t)record->return_address * memory.word_size, memory.word_size);
    const bool is_plausible =
        memory_load(&memory, slot, memory.word_size, &pc) == 0 &&
        (remote_are_anonymous_code(space, cursor->registers.words[SLOT_PC], pc) ||
         is_return_site(space, &cursor->checked, pc & return_address_mask(space)));
    return is_plausible ? slot : 0;
}

/* The same, but 0 too if the return address could be in a word from `start` up. */
static uint64_t find_sure_slot(struct cursor *cursor, uint64_t start)
{
    const uint64_t slot = find_return_slot(cursor);
    return slot && skips_nothing(cursor, start, slot) ? slot : 0;
}

static bool has_sure_record(struct cursor *cursor)
{
    return find_sure_slot(cursor, cursor->registers.words[SLOT_SP]) != 0;
}

/* Works out the caller by what was found, and leaves the cursor alone. Returns as a step does. */
static int try_step(const struct cursor *cursor, struct cache_value found, struct caller *caller)
{
    struct cursor trial = *cursor;
    caller->inferred = found;
    caller_start(&trial, caller);
    return caller_by_inference(&trial, caller);
}

/* A guess also holds if the call before its return address is direct, and the way from that call's
 * target to the pc leaves the address where the guess found it. */
static bool follows_from_call(struct cursor *cursor, const struct caller *guess)
{
    if ((cursor->flags & CURSOR_GUESSED) || !(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return false;
    uint64_t pc = guess->registers.words[SLOT_PC];
    const struct cache_value found =
        inference_find_by_call(cursor, pc & return_address_mask(cursor->memory.space));
    struct caller caller;
    return try_step(cursor, found, &caller) > 0 && caller.registers.words[SLOT_PC] == pc &&
           caller.registers.pc_address == guess->registers.pc_address;
}

static void prove_guess(struct cursor *cursor, struct caller *guess)
{
    if ((guess->flags & CURSOR_GUESSED) &&
        ((guess->provenance.fallback == UNSPOOL_FALLBACK_FRAME_POINTER &&
          skips_nothing(cursor, cursor->registers.words[SLOT_SP], guess->registers.pc_address)) ||
         follows_from_call(cursor, guess)))
        guess->flags = (uint8_t)((guess->flags & ~CURSOR_GUESSED) | CURSOR_INFERRED);
}

static bool is_record(struct cache_value found)
{
    return inference_on_record(found) == RECORD_KEPT;
}

/* Tells whether a row counts from the sp to a saved frame pointer and the return address by it. */
static bool has_room_for_record(struct cache_value found)
{
    return rule_is_inferred(found) && !rule_has(found, RULE_BASE_MASK) &&
           inference_on_record(found) != RECORD_NOT_KEPT;
}

/* A callee may have lowered its caller's sp, as HotSpot's interpreter does to make room for its
 * locals. A row from the sp then leads nowhere, but gives the least distance to the return address,
 * which keeps most of the frame's stale words out of the proof. */
static struct cache_value read_to_exit(struct cursor *cursor, const struct infer_request *request)
{
    const struct cache_value found = inference_run(cursor, request);
    struct caller caller;
    if (!has_room_for_record(found) || try_step(cursor, found, &caller) >= 0)
        return found;
    const uint64_t start = cursor->registers.words[SLOT_SP] + (uint64_t)rule_offset(found);
    return find_sure_slot(cursor, start) ? inference_of_record() : found;
}

/* A function with no frame has its return address at the top of the stack. `is_thorough` finds one
 * in code that is not listed too, at the cost of a read. */
static bool may_lack_frame(struct cursor *cursor, bool is_thorough)
{
    struct memory memory = cursor->memory;
    uint64_t top;
    if (!memory.space->arch->call_pushes ||
        memory_load(&memory, cursor->registers.words[SLOT_SP], memory.word_size, &top) < 0)
        return true;
    return top != cursor->registers.words[SLOT_PC] &&
           (is_thorough || remote_is_code(memory.space, top) > 0) &&
           is_return_site(memory.space, &cursor->checked, top);
}

/* Where reading forward leaves it open, as in an endless loop, the nearest prologue is read. Data
 * lies between the functions of generated code, so that serves only to prove a record. */
static struct cache_value infer_generated(struct cursor *cursor, struct infer_request *request)
{
    struct remote *remote = remote_of(cursor->memory.space);
    struct code_verdict verdict = verdicts_find(remote, request->pc, request->is_return);
    /* A verdict's hash does not cover all the code that it rests on. */
    const bool kept_record = verdict.keeps_record;
    if (kept_record && !may_lack_frame(cursor, false))
        return inference_of_record();
    if (kept_record)
        verdict.has_no_row = verdict.has_read_prologue = false;
    struct cache_value found =
        verdict.has_no_row ? NOTHING_INFERRED : read_to_exit(cursor, request);
    verdict.keeps_record = is_record(found);
    verdict.has_no_row = !inference_has_row(found);
    /* The way from a prologue may pass a call that never returns, into a function with no frame. */
    if (!verdict.keeps_record && !verdict.has_read_prologue &&
        (verdict.has_no_row || has_room_for_record(found)) && find_return_slot(cursor) != 0 &&
        (kept_record || !may_lack_frame(cursor, true))) {
        request->is_from_start = verdict.has_read_prologue = true;
        verdict.keeps_record = is_record(inference_run(cursor, request));
    }
    verdicts_keep(remote, verdict);
    return verdict.keeps_record ? inference_of_record() : found;
}

/* Where the stack proves the record, a search is worth only a brief try. Its row is taken if it
 * ends the stack, or leads to a caller without passing the record. */
static struct cache_value infer_in_module(struct cursor *cursor, struct infer_request *request)
{
    const uint64_t slot = find_sure_slot(cursor, cursor->registers.words[SLOT_SP]);
    request->is_brief = slot != 0;
    const struct cache_value found = inference_run(cursor, request);
    if (!request->is_brief || is_record(found))
        return found;
    /* A pc that comes from a register has the address 0. */
    struct caller caller;
    return try_step(cursor, found, &caller) >= 0 && caller.registers.pc_address <= slot
               ? found
               : inference_given_up();
}

static struct cache_value infer_with_proofs(struct cursor *cursor, struct infer_request *request)
{
    return request->is_generated ? infer_generated(cursor, request)
                                 : infer_in_module(cursor, request);
}

const struct frame_proofs remote_proofs = {prove_guess, has_sure_record, infer_with_proofs};
