/* Reads up to the pc from where its function was entered, for code that reaches no return. */
#include "infer/inference.h"

/* What is known of a place that may be a function's entry. */
enum entry_grade {
    ENTRY_FALSE,
    ENTRY_AHEAD,  /* The pc comes before its function's prologue. */
    ENTRY_BELIED, /* Paths from there leave, but not with the sp as it was. */
    ENTRY_POSSIBLE,
    ENTRY_PROVEN /* A path from there leaves with the sp as it was. */
};

/* Tells whether a run from a function's entry has arrived at a call in the state that the ABI asks
 * for: with the return address saved, and the sp aligned. */
static bool is_ready_to_call(struct machine *machine)
{
    const struct code *code = machine->code;
    struct value sp = machine_sp(machine);
    unsigned alignment = code->decoder->call_alignment;
    machine_clobber_scratch(machine);
    return row_from_entry(machine, NULL) &&
           (alignment == 0 || sp.base != code->decoder->sp ||
            (unsigned)(code->arch->call_pushes - sp.offset) % alignment == 0);
}

static enum entry_grade grade_entry(struct inference *state, uint64_t start)
{
    const struct machine *machine = &state->machine;
    bool has_exit = run_to(state, start, GOAL_EXIT, 0);
    enum entry_grade grade = has_exit ? ENTRY_BELIED : ENTRY_POSSIBLE;
    for (unsigned i = 0; has_exit && i < EXITS_LIMIT; i++, has_exit = run_next(state)) {
        if (has_balanced_sp(machine) && grade_exit(machine) != EXIT_NONE)
            return machine->suspect_end ? ENTRY_POSSIBLE : ENTRY_PROVEN;
        if (machine->has_risen && grade_exit(machine) >= EXIT_LIKELY)
            return ENTRY_FALSE;
    }
    return !run_to(state, start, GOAL_CALL, 0) || is_ready_to_call(&state->machine) ? grade
                                                                                    : ENTRY_FALSE;
}

/* A landing pad, or a case of a jump table, has no path from the prologue. But the frame is the
 * same at all of a function's jump tables and, but for pushed arguments, at all of its calls. So
 * the entry is run to one such place, and the pc to another. */
static bool read_as_body(struct inference *state, uint64_t entry, enum path_goal entry_goal,
                         enum path_goal goal, struct cfi_row *row)
{
    struct machine *machine = &state->machine;
    const struct decoder *decoder = state->code.decoder;
    bool is_at_goal = goal == GOAL_CALL && state->is_return;
    if (!is_at_goal && !run_to(state, state->pc, goal, 0))
        return false;
    struct value to_goal = is_at_goal ? value_of(decoder->sp) : machine_sp(machine);
    /* A way that calls and then opens a frame has run into the next function. */
    if (!is_at_goal && machine->calls != 0 && to_goal.offset < 0)
        return false;
    bool is_sp_known = value_is_from(to_goal, decoder->sp) &&
                       (goal == GOAL_TABLE || (to_goal.offset == 0 && !decoder->pushes_arguments));
    if (!run_to(state, entry, entry_goal, 0) || (goal == GOAL_CALL && !is_ready_to_call(machine)))
        return false;
    machine_clobber_scratch(machine);
    machine->registers[decoder->sp] = value_add(machine_sp(machine), -to_goal.offset);
    if (!is_sp_known)
        machine_clobber(machine, REGISTER_BIT(decoder->sp));
    return row_from_entry(machine, row);
}

/* Runs from an entry to the pc. A call that never returns seems to lead to the block after it,
 * whose frame may differ. So the best path is the one that passes the fewest calls after its last
 * jump. That number is left in `last_calls_limit`. */
static bool run_to_pc(struct inference *state, uint64_t entry)
{
    struct path *path = &state->path;
    if (!run_to(state, entry, GOAL_ADDRESS, state->pc - state->is_return))
        return false;
    do
        path->last_calls_limit = path->last_calls;
    while (path->last_calls_limit != 0 && run_next(state));
    return true;
}

static bool read_from_entry(struct inference *state, uint64_t entry, enum entry_grade entry_grade,
                            enum exit_grade exit_grade, struct cfi_row *row)
{
    if (entry_grade == ENTRY_AHEAD && exit_grade != EXIT_LIKELY) {
        row_at_entry(&state->code, row);
        return true;
    }
    if (entry_grade <= (exit_grade == EXIT_LIKELY ? ENTRY_BELIED : ENTRY_AHEAD))
        return false;
    /* A jump straight after a call may be the next function's tail call. */
    if (exit_grade == EXIT_INDIRECT &&
        (!run_to(state, entry, GOAL_TABLE, 0) || state->path.has_called))
        return false;
    if (run_to_pc(state, entry)) {
        if (state->is_return)
            machine_clobber_scratch(&state->machine);
        if (entry_grade == ENTRY_PROVEN)
            state->machine.inputs = 0;
        return row_from_entry(&state->machine, row);
    }
    if (exit_grade >= EXIT_PROBABLE)
        return state->code.decoder->has_literal_pools && entry_grade == ENTRY_PROVEN &&
               state->is_return && read_as_body(state, entry, GOAL_CALL, GOAL_CALL, row);
    /* What follows a function that never returns is most often the cold parts of others. */
    return read_as_body(state, entry, GOAL_TABLE, GOAL_TABLE, row) ||
           (entry_grade == ENTRY_PROVEN && read_as_body(state, entry, GOAL_CALL, GOAL_CALL, row)) ||
           read_as_body(state, entry, GOAL_TABLE, GOAL_CALL, row);
}

static bool precedes_prologue(struct inference *state)
{
    struct machine *machine = &state->machine;
    if (state->is_return || prologue_has_begun(&state->code, state->pc))
        return false;
    if (run_to(state, state->pc, GOAL_CALL, 0))
        return !has_balanced_sp(machine) && is_ready_to_call(machine);
    return run_to(state, state->pc, GOAL_TABLE, 0) && !has_balanced_sp(machine) &&
           row_from_entry(machine, NULL);
}

/* Finds the nearest prologue below `limit` that is not shown to be false. */
static enum entry_grade find_prologue(struct inference *state, uint64_t limit,
                                      struct prologue *prologue)
{
    struct code *code = &state->code;
    uint64_t place = state->pc & ~(uint64_t)code->arch->mode_bits;
    uint64_t lowest = place - min_u64(place - code->start, PROLOGUE_DISTANCE_LIMIT);
    for (; prologue_find(code, lowest, limit, prologue); limit = prologue->address) {
        enum entry_grade grade = grade_entry(state, prologue->address);
        /* Cold parts lie among cold functions, which are not aligned. */
        if (grade == ENTRY_PROVEN && code->decoder->has_cold_parts && !prologue->is_aligned)
            return ENTRY_POSSIBLE;
        if (grade != ENTRY_FALSE && code->work_left > 0)
            return grade;
    }
    *prologue = (struct prologue){0};
    return ENTRY_FALSE;
}

/* Only arguments are pushed ahead of the link register. A run that has saved anything else on its
 * way to that push began in the data of the function before. */
static bool has_run_from_data(struct inference *state, uint64_t entry)
{
    const struct machine *machine = &state->machine;
    const struct decoder *decoder = state->code.decoder;
    const uint32_t saved = decoder->callee_saved | REGISTER_BIT(decoder->link);
    if (!decoder->has_literal_pools || !prologue_pushes_link(&state->code, entry))
        return false;
    for (unsigned i = 0; i < machine->stores_count; i++) {
        const unsigned number = machine->stores[i].value.base;
        if (number < DECODED_REGISTERS && (saved & REGISTER_BIT(number)))
            return true;
    }
    return false;
}

/* Finds where the pc's function builds its frame. What looks like a prologue is none if an earlier
 * one jumps to it with a frame. */
static enum entry_grade find_entry(struct inference *state, struct prologue *entry)
{
    enum entry_grade grade = ENTRY_AHEAD;
    *entry = (struct prologue){.address = state->pc};
    if (!precedes_prologue(state))
        grade = find_prologue(state, state->pc, entry);
    while (grade != ENTRY_FALSE && grade != ENTRY_PROVEN) {
        struct prologue earlier;
        enum entry_grade earlier_grade = find_prologue(state, entry->address, &earlier);
        if (earlier_grade == ENTRY_FALSE ||
            !run_to(state, earlier.address, GOAL_ADDRESS, entry->address) ||
            state->machine.calls != 0 || has_balanced_sp(&state->machine) ||
            (earlier_grade != ENTRY_PROVEN && has_run_from_data(state, entry->address)))
            break;
        *entry = earlier;
        grade = earlier_grade;
    }
    state->code.work_left = state->is_brief ? CODE_BRIEF_WORK : CODE_WORK_LIMIT;
    return grade;
}

/* Finds the row at a jump, which is also the row at its target. */
static bool read_at_jump(struct inference *state, uint64_t source, struct cfi_row *row)
{
    uint64_t pc = state->pc;
    bool is_return = state->is_return;
    struct prologue entry;
    state->pc = source;
    state->is_return = false;
    enum exit_grade grade = read_forward(state, row);
    bool has_row = grade == EXIT_SOUND;
    if (!has_row) {
        enum entry_grade entry_grade = find_entry(state, &entry);
        /* A jump from nearby may be inside the same cold part. */
        bool is_hot = entry.is_aligned || entry_grade == ENTRY_AHEAD || path_is_far(source, pc);
        has_row = (is_hot && read_from_entry(state, entry.address, entry_grade, grade, row)) ||
                  grade >= EXIT_PROBABLE;
    }
    state->pc = pc;
    state->is_return = is_return;
    return has_row;
}

/* Looks for a way into the code between the prologue and the pc, unless the prologue is clearly
 * that of the pc's own function. */
static bool find_jump(struct inference *state, const struct prologue *entry, enum entry_grade grade,
                      enum exit_grade exit_grade, struct jump *jump)
{
    if (!state->code.decoder->has_cold_parts || state->is_brief || grade == ENTRY_AHEAD ||
        (entry->is_aligned && run_to_pc(state, entry->address) &&
         (grade == ENTRY_PROVEN || state->path.last_calls_limit == 0)))
        return false;
    /* The wide search is only for what looks like a cold part: it makes a call, and has no exit. */
    bool is_wide =
        exit_grade <= EXIT_COLD && (state->is_return || run_to(state, state->pc, GOAL_CALL, 0));
    return jump_find(&state->code, entry->address, state->pc - state->is_return, is_wide,
                     state->block, jump);
}

bool read_backward(struct inference *state, enum exit_grade exit_grade, struct cfi_row *row)
{
    struct prologue entry;
    struct jump jump;
    enum entry_grade grade = find_entry(state, &entry);
    bool has_jump = find_jump(state, &entry, grade, exit_grade, &jump);
    if (has_jump && jump.is_call) {
        entry.address = jump.target;
        grade = ENTRY_POSSIBLE;
    } else if (has_jump) {
        exit_grade = EXIT_NONE;
        if (read_at_jump(state, jump.source, row)) {
            state->cold_row = row;
            state->cold_entry = entry.address = jump.target;
            grade = ENTRY_PROVEN;
        } else if (!entry.is_aligned) {
            return false;
        }
    }
    bool has_row = read_from_entry(state, entry.address, grade, exit_grade, row);
    state->cold_row = NULL;
    return has_row || exit_grade >= EXIT_COLD;
}

/* A prologue with no way to the pc is a push inside the function, or another entry of it. */
uint64_t find_function_start(struct inference *state)
{
    enum {
        PROLOGUES_LIMIT = 8
    };
    struct prologue entry = {.address = state->pc};
    for (unsigned i = 0; i < PROLOGUES_LIMIT; i++) {
        const enum entry_grade grade = find_prologue(state, entry.address, &entry);
        if (grade == ENTRY_FALSE)
            break;
        if (run_to(state, entry.address, GOAL_ADDRESS, state->pc - state->is_return))
            return grade >= ENTRY_POSSIBLE ? entry.address : 0;
    }
    return 0;
}
