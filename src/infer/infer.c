/* Decides what to believe: the end of a stack, a way forward, or a way from an entry. */
#include "infer/infer.h"

#include "base/compiler.h"
#include "infer/inference.h"

enum {
    ENTRY_ROUTINE_SIZE = 160,
    STACK_END_DISTANCE = 5 /* In instructions. */
};

/* A leaf that reaches only a jump table has no frame, if it leaves alone all that one would save.
 */
static bool is_frameless(struct inference *state)
{
    const struct machine *machine = &state->machine;
    const struct decoder *decoder = state->code.decoder;
    if (state->is_return || !run_to(state, state->pc, GOAL_TABLE, 0) || machine->calls != 0 ||
        (machine->inputs & (decoder->callee_saved | REGISTER_BIT(decoder->sp))))
        return false;
    for (uint32_t left = decoder->callee_saved; left != 0; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (!value_equals(machine->registers[number], value_of(number)))
            return false;
    }
    return true;
}

/* Hand-written assembly calls its own subroutines with any alignment, and so do compilers when
 * they can see the callee. A call through a register is likewise taken to return. */
static NOINLINE bool suspect_call_returns(struct inference *state)
{
    struct instruction call;
    if (code_decode(&state->code, state->suspect_end, &call) && call.flow == FLOW_PADDING)
        return false;
    if (!code_decode_call(&state->code, state->suspect_end, &call))
        return false;
    if (call.target == 0)
        return true;
    return run_to(state, call.target, GOAL_EXIT, 0) && state->code.last.flow != FLOW_TAIL_CALL &&
           has_balanced_sp(&state->machine);
}

/* Recognizes the code that a thread's or a fiber's first function returns to. A C library's clone
 * ends the thread there. A fiber's is a planted address, where a call is made with no frame. */
static NOINLINE bool ends_stack(struct inference *state, bool is_planted)
{
    struct instruction instruction;
    uint64_t address = state->pc;
    for (unsigned i = 0; i < STACK_END_DISTANCE; i++, address += instruction.length) {
        if (!path_decode(&state->code, address, &instruction) ||
            instruction_sp_change(&instruction, state->code.decoder) != 0)
            return false;
        if (instruction.flow == FLOW_CALL)
            return is_planted;
        if (instruction.flow < FLOW_SYSTEM_CALL)
            continue;
        if (instruction.flow != FLOW_SYSTEM_CALL ||
            !run_to(state, state->pc, GOAL_ADDRESS, address))
            return false;
        struct value number = machine_read(&state->machine, instruction.via);
        return value_is_from(number, BASE_ZERO) && number.offset == state->code.decoder->exit_call;
    }
    return false;
}

/* Tells whether the code runs in a straight line from a module's entry point to the pc. */
static NOINLINE bool follows_entry(struct inference *state, uint64_t address)
{
    struct instruction instruction;
    bool follows_call = false;
    if (address == 0 || state->pc - address > ENTRY_ROUTINE_SIZE)
        return false;
    for (; address < state->pc; address += instruction.length) {
        if (!path_decode(&state->code, address, &instruction) ||
            (instruction.flow > FLOW_CALL && !instruction.is_conditional) ||
            (instruction.flow == FLOW_PADDING && follows_call))
            return false;
        follows_call = instruction.flow == FLOW_CALL;
    }
    return address == state->pc;
}

static enum inferred mark_outermost(const struct code *code, struct cfi_row *row)
{
    row_at_entry(code, row);
    cfi_row_set(row, (struct cfi_rule){row->return_column, UNSPOOL_CFI_UNDEFINED, false, 0});
    return INFERRED_LIKELY;
}

static enum inferred infer_from_start(struct inference *state, uint64_t start, bool avoids_fp,
                                      struct cfi_row *row)
{
    struct machine *machine = &state->machine;
    uint64_t mode = state->pc & state->code.arch->mode_bits;
    if (start == 0 || !run_to(state, start | mode, GOAL_ADDRESS, state->pc - state->is_return) ||
        (avoids_fp && !value_is_from(machine_sp(machine), state->code.decoder->sp)))
        return INFERRED_NOTHING;
    if (!avoids_fp)
        machine->inputs = 0;
    for (unsigned number = 0; avoids_fp && number < DECODED_REGISTERS; number++)
        if (number != state->code.decoder->sp &&
            value_is_from(machine->registers[number], state->code.decoder->sp))
            machine_clobber(machine, REGISTER_BIT(number));
    return row_from_entry(machine, row) ? INFERRED_LIKELY : INFERRED_NOTHING;
}

static enum inferred infer(struct inference *state, const struct infer_request *request,
                           struct cfi_row *row)
{
    struct instruction *last = &state->code.last;
    if (request->guessed_return)
        return code_decode_call(&state->code, request->guessed_return, last)
                   ? infer_from_start(state, last->target, false, row)
                   : INFERRED_NOTHING;
    if (request->is_from_start)
        return infer_from_start(
            state, request->function_start ? request->function_start : find_function_start(state),
            request->avoids_fp, row);
    bool is_planted = state->is_return && !code_decode_call(&state->code, state->pc, last);
    /* After a call that only fetches the pc or enters the kernel, the code simply goes on. */
    if (state->is_return && !is_planted &&
        path_decode(&state->code, state->pc - last->length, last))
        state->is_return = last->flow == FLOW_CALL;
    if (state->is_return && !request->is_generated && ends_stack(state, is_planted))
        return mark_outermost(&state->code, row);
    if (is_planted)
        return INFERRED_NOTHING;
    enum exit_grade grade = read_forward(state, row);
    if (grade == EXIT_RECORD)
        return INFERRED_RECORD;
    bool returns = grade >= EXIT_LIKELY && last->flow == FLOW_RETURN;
    /* Some linkers give a library an entry point that is just its first function. Data after a
     * program's last call may read as a return too, but no return address was saved for it. */
    if (follows_entry(state, request->module_entry))
        return returns && infer_from_start(state, request->module_entry, false, row)
                   ? INFERRED_LIKELY
                   : mark_outermost(&state->code, row);
    if (returns && (grade == EXIT_SOUND || request->is_generated))
        return INFERRED_LIKELY;
    /* In generated code, a tail call is as likely a jump to a return address that was popped. Code
     * that leaves a record but gives no row, as V8's built-in functions do, is of that kind too. */
    if (request->is_generated || (grade == EXIT_NONE && state->has_record))
        return state->has_record ? INFERRED_RECORD : INFERRED_NOTHING;
    if (grade == EXIT_MISALIGNED && suspect_call_returns(state))
        grade = EXIT_PROBABLE;
    if (grade != EXIT_SWITCH || state->machine.calls != 0) {
        if (grade == EXIT_SOUND || read_backward(state, grade, row))
            return INFERRED_LIKELY;
        if (state->has_record)
            return INFERRED_RECORD;
        if (!is_frameless(state))
            return INFERRED_NOTHING;
    }
    row_at_entry(&state->code, row);
    return INFERRED_GUESS;
}

/* A guess that cannot be proved is tried again at every walk, so that search is short too. */
static int work_for(const struct infer_request *request)
{
    if (request->is_brief && request->is_generated)
        return CODE_STUB_WORK;
    return request->is_brief || request->guessed_return ? CODE_BRIEF_WORK : CODE_WORK_LIMIT;
}

enum inferred infer_row(const struct infer_request *request, struct cfi_row *row)
{
    if (!request->arch->decoder ||
        !range_holds(request->code_start, request->code_end, request->pc - request->is_return))
        return INFERRED_NOTHING;
    struct inference state;
    state.code = (struct code){.arch = request->arch,
                               .decoder = request->arch->decoder,
                               .memory = request->memory,
                               .start = request->code_start,
                               .end = request->code_end,
                               .work_left = work_for(request)};
    state.pc =
        request->knows_mode ? request->pc | request->mode : code_add_mode(&state.code, request->pc);
    state.is_return = request->is_return;
    state.is_brief = request->is_brief;
    state.has_record = false;
    state.cold_row = NULL;
    row->start = request->pc - request->is_return;
    row->end = row->start + 1;
    return infer(&state, request, row);
}
