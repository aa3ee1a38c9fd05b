/* The proofs that a frame pointer, or a guess, has skipped no frame. */
#include "remote/proofs.h"

#include "base/hash.h"
#include "infer/infer.h"
#include "remote/remote.h"
#include "walk/find.h"

enum {
    SEARCHED_WORDS_LIMIT = 128,
    VERDICTS = 2048,
    HASHED_CODE_SIZE = 64
};

enum verdict_kind {
    VERDICT_KEEPS_RECORD,
    VERDICT_ROW, /* Only reading forward tells anything. Its row is not kept. */
    VERDICT_NOTHING
};

/* What the searches have found at a pc in generated code. Code that is rewritten has another hash,
 * so nothing need tell us of that. */
struct code_verdict {
    uint64_t pc;
    uint32_t hash; /* Of the code around the pc. */
    bool is_return;
    uint8_t kind;
};

/* A function with no record of its own would have its return address between `start` and `end`, the
 * slot that a record gave. So if no word there points to code, no frame has been skipped. A copy of
 * its own pc, which HotSpot leaves when it calls compiled code, could not be the only such word. */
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

static bool has_sure_record(struct cursor *cursor)
{
    const uint64_t slot = find_return_slot(cursor);
    return slot && skips_nothing(cursor, cursor->registers.words[SLOT_SP], slot);
}

/* A guess also holds if the call before its return address is direct, and the way from that call's
 * target to the pc leaves the address where the guess found it. */
static bool follows_from_call(struct cursor *cursor, const struct caller *guess)
{
    if ((cursor->flags & CURSOR_GUESSED) || !(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return false;
    uint64_t pc = guess->registers.words[SLOT_PC];
    struct caller caller;
    caller.inferred =
        inference_find_by_call(cursor, pc & return_address_mask(cursor->memory.space));
    caller_start(cursor, &caller);
    return caller_by_inference(cursor, &caller) > 0 && caller.registers.words[SLOT_PC] == pc &&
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

/* Returns where the verdict on a pc belongs, or NULL if there is no memory. */
static struct code_verdict *verdict_place(struct remote *remote, uint64_t pc)
{
    if (!remote->verdicts)
        remote->verdicts =
            arena_allocate_array(&remote->space.arena, VERDICTS, sizeof *remote->verdicts);
    return remote->verdicts ? &remote->verdicts[hash_word(0, pc) % VERDICTS] : NULL;
}

/* Returns 0 if the code cannot be read. */
static uint32_t hash_code(const struct infer_request *request)
{
    uint8_t code[HASHED_CODE_SIZE];
    return source_read(request->memory, request->pc - sizeof code / 2, code, sizeof code) == 0
               ? (uint32_t)hash_bytes(0, code, sizeof code) | 1
               : 0;
}

static bool is_record(struct cache_value found)
{
    return inference_on_record(found) == RECORD_KEPT;
}

/* A callee may have lowered its caller's sp, as HotSpot's interpreter does to make room for its
 * locals. A row from the sp then gives only the least distance to the return address, which still
 * keeps most of the frame's stale words out of the proof. */
static struct cache_value read_to_exit(struct cursor *cursor, const struct infer_request *request,
                                       uint64_t slot)
{
    const struct cache_value found = inference_run(cursor, request);
    const uint64_t start = cursor->registers.words[SLOT_SP] + (uint64_t)rule_offset(found);
    return slot && rule_is_inferred(found) && !rule_has(found, RULE_BASE_MASK) &&
                   inference_on_record(found) != RECORD_NOT_KEPT &&
                   skips_nothing(cursor, start, slot)
               ? inference_of_record()
               : found;
}

/* Where reading forward leaves it open, as in an endless loop, the nearest prologue is read. Data
 * lies between the functions of generated code, so that serves only to prove a record. */
static struct cache_value infer_generated(struct cursor *cursor, struct infer_request *request,
                                          bool will_be_cached)
{
    const uint64_t slot = find_return_slot(cursor);
    if (slot && !will_be_cached && skips_nothing(cursor, cursor->registers.words[SLOT_SP], slot))
        return inference_of_record();
    struct code_verdict *last = verdict_place(remote_of(cursor->memory.space), request->pc);
    const uint32_t hash = hash_code(request);
    /* A profiler walks its last samples after the process has ended, and taken its code with it. */
    const bool is_known = last && last->pc == request->pc &&
                          last->is_return == request->is_return &&
                          (last->hash == hash || hash == 0);
    if (is_known && last->kind != VERDICT_ROW)
        return last->kind == VERDICT_KEEPS_RECORD ? inference_of_record() : NOTHING_INFERRED;
    struct cache_value found = read_to_exit(cursor, request, slot);
    if (!is_record(found)) {
        if (is_known || !slot || inference_on_record(found) == RECORD_NOT_KEPT)
            return found;
        request->is_from_start = true;
        if (is_record(inference_run(cursor, request)))
            found = inference_of_record();
    }
    if (last && hash != 0)
        *last = (struct code_verdict){request->pc, hash, request->is_return,
                                      is_record(found)           ? VERDICT_KEEPS_RECORD
                                      : inference_has_row(found) ? VERDICT_ROW
                                                                 : VERDICT_NOTHING};
    return found;
}

/* The end of the stack counts too, since a root may leave anything in the frame pointer. */
static bool agrees_with_slot(const struct cursor *cursor, struct cache_value found, uint64_t slot)
{
    struct cursor trial = *cursor;
    struct caller caller = {.inferred = found};
    caller_start(&trial, &caller);
    const int result = caller_by_inference(&trial, &caller);
    return result == 0 || (result > 0 && caller.registers.pc_address == slot);
}

/* Where the stack proves the record, a row adds only the saved registers. That is worth a brief
 * search, whose row is taken if it agrees. */
static struct cache_value infer_in_module(struct cursor *cursor, struct infer_request *request)
{
    request->is_brief = has_sure_record(cursor);
    const struct cache_value found = inference_run(cursor, request);
    return !request->is_brief || is_record(found) ||
                   agrees_with_slot(cursor, found, find_return_slot(cursor))
               ? found
               : inference_given_up();
}

static struct cache_value infer_with_proofs(struct cursor *cursor, struct infer_request *request,
                                            bool will_be_cached)
{
    return request->is_generated ? infer_generated(cursor, request, will_be_cached)
                                 : infer_in_module(cursor, request);
}

const struct frame_proofs remote_proofs = {prove_guess, has_sure_record, infer_with_proofs};
