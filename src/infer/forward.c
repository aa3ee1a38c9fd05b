/* Reads forward to a return, which needs no function start. Its danger is a call that never
 * returns, past which it would read some other function. */
#include "infer/inference.h"

/* No function loads its own sp through a scratch register, or takes it from one for a tail call,
 * unless the ABI has a back chain. */
static bool switches_context(const struct machine *machine)
{
    const struct decoder *decoder = machine->code->decoder;
    struct value sp = machine_sp(machine);
    unsigned base = sp.base == BASE_LOADED_SP ? machine->loaded_sp.base : sp.base;
    if (base >= DECODED_REGISTERS || base == decoder->sp ||
        (decoder->callee_saved & REGISTER_BIT(base)))
        return false;
    return !machine->code->arch->linkage_size &&
           (sp.base == BASE_LOADED_SP || machine->code->last.flow == FLOW_INDIRECT);
}

enum exit_grade grade_exit(const struct machine *machine)
{
    const struct decoder *decoder = machine->code->decoder;
    const struct instruction *last = &machine->code->last;
    if (!row_from_exit(machine, NULL))
        return EXIT_NONE;
    if (switches_context(machine))
        return EXIT_SWITCH;
    enum exit_grade best = EXIT_SOUND;
    if (machine->calls != 0 && machine->has_gone_far && decoder->has_cold_parts)
        best = EXIT_COLD;
    else if (machine->has_padded_call)
        best = EXIT_PROBABLE;
    else if (machine->has_doubtful_call && value_is_from(machine_sp(machine), decoder->sp))
        best = EXIT_LIKELY;
    /* A jump to a copy of the link register is a return. */
    if (last->flow != FLOW_INDIRECT ||
        (!machine->code->arch->call_pushes &&
         value_equals(machine_read(machine, last->via), machine->registers[decoder->link])))
        return machine->suspect_end ? EXIT_MISALIGNED : best;
    /* A table's target is computed, whereas a tail call's is a pointer and follows an epilogue. */
    bool is_pointer = !value_is_from(machine_read(machine, last->via), BASE_UNKNOWN);
    if (machine->suspect_end || (!is_pointer && !machine->has_released))
        return EXIT_NONE;
    unsigned usual = decoder->tail_register;
    return is_pointer && (machine->has_released || (usual && last->via == usual)) ? best
                                                                                  : EXIT_INDIRECT;
}

bool run_next(struct inference *state)
{
    return path_search(&state->path, &state->code) &&
           machine_run(&state->machine, &state->code, &state->path,
                       state->cold_row && state->path.start == state->cold_entry ? state->cold_row
                                                                                 : NULL);
}

bool run_to(struct inference *state, uint64_t start, enum path_goal goal, uint64_t target)
{
    path_start(&state->path, start, goal, target);
    if (run_next(state))
        return true;
    if (!state->path.is_incomplete)
        return false;
    path_start(&state->path, start, goal, target);
    state->path.prefers_jumps = true;
    return run_next(state);
}

/* A function that pops a varying number of arguments has no row, but may still show this. */
static bool has_left_record(const struct machine *machine)
{
    const struct arch *arch = machine->code->arch;
    const struct frame_record *record = &arch->frame_records[0];
    unsigned fp = arch_column(arch, record->slot);
    struct value saved = value_add(value_of(fp), (int64_t)record->previous * arch->word_size);
    saved.is_loaded = true;
    return value_equals(machine_read(machine, fp), saved) && machine->has_risen;
}

/* Generated code pops a number of arguments that a register holds, or throws by loading the sp from
 * its runtime's state. Such an exit does not show where the frame is. */
static bool has_odd_base(const struct code *code, const struct cfi_row *row)
{
    return code->arch->call_pushes &&
           (code->decoder->callee_saved & REGISTER_BIT(row->cfa.column)) &&
           arch_slot(code->arch, row->cfa.column) != SLOT_FP;
}

enum exit_grade read_forward(struct inference *state, struct cfi_row *row)
{
    enum exit_grade best = EXIT_NONE;
    for (unsigned order = 0; order < 2; order++) {
        path_start(&state->path, state->pc, GOAL_EXIT, 0);
        state->path.follows_call = state->is_return;
        state->path.prefers_jumps = order;
        for (unsigned i = 0; i < EXITS_LIMIT && run_next(state); i++) {
            enum exit_grade grade = grade_exit(&state->machine);
            state->has_record |= has_left_record(&state->machine);
            if (grade > best) {
                best = grade;
                row_from_exit(&state->machine, row);
                state->suspect_end = state->machine.suspect_end;
            }
            if (best != EXIT_NONE && has_odd_base(&state->code, row)) {
                if (state->has_record)
                    return EXIT_RECORD;
            } else if (best >= EXIT_LIKELY) {
                return best;
            }
        }
    }
    return best;
}
