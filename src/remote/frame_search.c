/* Tries each place above the stack pointer as the frame pointer.
 *
 * The frame's unused bytes hold what earlier calls have left, which may lead on just as well. So a
 * return address after a direct call of this very function is preferred to any other. Failing
 * that, the lowest is taken of those that lead furthest. */
#include "remote/frame_search.h"

#include "infer/code.h"
#include "space/space.h"
#include "walk/cursor.h"
#include "walk/find.h"

enum {
    SEARCHED_SIZE_LIMIT = 1 << 20,
    TRIAL_FRAMES = 64
};

enum candidate {
    CANDIDATE_FALSE,
    CANDIDATE_POSSIBLE, /* Its call goes through a pointer or a stub. */
    CANDIDATE_CALLS_IT
};

static uint64_t function_at(unspool_space *space, uint64_t address)
{
    unspool_procedure procedure;
    return unspool_space_procedure(space, address, &procedure) == 0 ? procedure.start : 0;
}

static NOINLINE enum candidate judge_call(unspool_space *space, uint64_t pc, uint64_t function)
{
    const struct arch *arch = space->arch;
    struct code code = {.arch = arch,
                        .decoder = arch->decoder,
                        .memory = &space->memory,
                        .end = arch_address_mask(arch),
                        .work_left = CODE_WORK_LIMIT};
    struct instruction call;
    if (!code_decode_call(&code, pc, &call))
        return CANDIDATE_FALSE;
    const uint64_t target = call.target & arch_address_mask(arch) & ~(uint64_t)arch->mode_bits;
    const uint64_t callee = target ? function_at(space, target) : 0;
    if (callee == function)
        return CANDIDATE_CALLS_IT;
    const bool calls_another = target && callee == target;
    return calls_another || function_at(space, pc - 1) == function ? CANDIDATE_FALSE
                                                                   : CANDIDATE_POSSIBLE;
}

/* Returns how far up a trial walk gets: 0 if it fails, and UINT64_MAX if it is still going. */
static NOINLINE uint64_t walk_on(unspool_cursor cursor)
{
    int result = 1;
    for (int i = 0; result > 0 && i < TRIAL_FRAMES; i++)
        result = unspool_step(&cursor);
    return result < 0 ? 0 : result > 0 ? UINT64_MAX : unspool_cursor_sp(&cursor);
}

static bool step_with(unspool_cursor *cursor, uint64_t fp)
{
    struct cursor *own = cursor_of(cursor);
    registers_set_value(&own->registers, SLOT_FP, fp);
    if (unspool_step(cursor) <= 0)
        return false;
    return is_return_site(own->memory.space, &own->checked, unspool_cursor_pc(cursor));
}

int frame_search(unspool_cursor *cursor)
{
    struct cursor *own = cursor_of(cursor);
    struct memory *memory = &own->memory;
    /* In this process, only the copies of other threads' stacks are searched. */
    if (!(own->fallbacks & UNSPOOL_FALLBACK_FRAME_POINTER) ||
        (memory->space->is_local && !(memory->is_snapshot && memory->argument)))
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    const uint64_t function = function_at(memory->space, cursor_lookup_address(own));
    const uint64_t sp = unspool_cursor_sp(cursor);
    uint64_t found = 0;
    uint64_t best_reach = 0;
    for (uint64_t fp = sp, word; function && fp - sp < SEARCHED_SIZE_LIMIT &&
                                 memory_load(memory, fp, memory->word_size, &word) == 0;
         fp += memory->word_size) {
        unspool_cursor trial = *cursor;
        const enum candidate candidate =
            step_with(&trial, fp) ? judge_call(memory->space, unspool_cursor_pc(&trial), function)
                                  : CANDIDATE_FALSE;
        const uint64_t reach = candidate == CANDIDATE_FALSE ? 0 : walk_on(trial);
        if (reach && candidate == CANDIDATE_CALLS_IT) {
            found = fp;
            break;
        }
        found = reach > best_reach ? fp : found;
        best_reach = max_u64(best_reach, reach);
    }
    if (!found || !step_with(cursor, found))
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    own->provenance.method = UNSPOOL_METHOD_GUESS;
    own->provenance.fallback = UNSPOOL_FALLBACK_FRAME_POINTER;
    own->flags |= CURSOR_GUESSED;
    return 1;
}
