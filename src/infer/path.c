/* Finds and replays paths through a function. */
#include "infer/path.h"

#include "base/compiler.h"

static bool bit_is_set(const uint8_t *bits, unsigned index)
{
    return bits[index / 8] >> index % 8 & 1;
}

static void put_bit(uint8_t *bits, unsigned index, bool value)
{
    bits[index / 8] =
        (uint8_t)((bits[index / 8] & ~(1U << index % 8)) | (unsigned)value << index % 8);
}

/* Returns the register that a function loads its return address into, if that is all it does. */
static NOINLINE uint32_t register_of_thunk(struct code *code, uint64_t address)
{
    struct instruction callee;
    const struct effect *effect = &callee.effects[0];
    if (!code_decode(code, address, &callee) || callee.effects_count != 1 ||
        effect->kind != EFFECT_LOAD || effect->base != code->decoder->sp || effect->offset != 0)
        return 0;
    uint32_t written = effect->registers;
    bool returns =
        code_decode(code, address + callee.length, &callee) && callee.flow == FLOW_RETURN;
    return returns ? written : 0;
}

bool instruction_may_end_frame(const struct instruction *instruction, const struct decoder *decoder)
{
    bool only_drops_arguments = decoder->pushes_arguments && instruction->effects_count == 1;
    return instruction_sp_change(instruction, decoder) > 0 && !only_drops_arguments;
}

bool path_decode(struct code *code, uint64_t address, struct instruction *instruction)
{
    if (!code_decode(code, address, instruction))
        return false;
    /* A tail call comes after the callee-saved registers have their caller's values back. */
    if (instruction->flow == FLOW_INDIRECT && instruction->via < DECODED_REGISTERS &&
        (code->decoder->callee_saved & REGISTER_BIT(instruction->via)))
        instruction->flow = FLOW_TABLE;
    if (instruction->flow == FLOW_CALL && instruction->clobbers)
        instruction->flow = FLOW_SYSTEM_CALL;
    if (instruction->flow == FLOW_CALL && code->decoder->pushes_arguments && instruction->target) {
        instruction->clobbers = register_of_thunk(code, instruction->target);
        instruction->flow = instruction->clobbers ? FLOW_NEXT : FLOW_CALL;
    }
    return true;
}

void path_start(struct path *path, uint64_t start, enum path_goal goal, uint64_t target)
{
    memset(path, 0, offsetof(struct path, pending));
    path->start = start;
    path->goal = (uint8_t)goal;
    path->target = target;
}

/* Marks a branch, and returns false if it had been. Addresses that are close never share a bit. If
 * others do, the search only misses a path. */
static bool visit(struct path *path, const struct code *code, uint64_t address)
{
    uint32_t place = (uint32_t)address / (code->decoder->alignment == 4 ? 4 : 2);
    unsigned index = (place + place / PATH_VISITED_BITS * 0x2d1) % PATH_VISITED_BITS;
    bool is_new = !bit_is_set(path->visited, index);
    put_bit(path->visited, index, true);
    return is_new;
}

static uint64_t address_of(const struct path *path, struct pending_way way)
{
    return path->start + (uint64_t)(int64_t)way.distance;
}

static void postpone(struct path *path, uint64_t address)
{
    uint64_t distance = address - path->start;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
    struct pending_way way = {(int32_t)distance, path->branches};
#pragma GCC diagnostic pop
    if (address_of(path, way) != address)
        return;
    path->pending_top = (path->pending_top + 1U) % PATH_PENDING_LIMIT;
    path->pending[path->pending_top] = way;
    if (path->pending_count < PATH_PENDING_LIMIT)
        path->pending_count++;
    else
        path->is_incomplete = true;
}

static bool is_pending(const struct path *path, uint64_t address)
{
    for (unsigned i = 0; i < path->pending_count; i++) {
        unsigned index = (path->pending_top - i) % PATH_PENDING_LIMIT;
        if (address_of(path, path->pending[index]) == address)
            return true;
    }
    return false;
}

/* Chooses a way at a branch, and postpones the other. Compilers lay the likely way out in line, and
 * the calls that never return out of it. */
static bool choose(struct path *path, const struct instruction *instruction, uint64_t next)
{
    bool is_jump = instruction->flow == FLOW_JUMP;
    bool takes = !is_jump || (path->prefers_jumps && instruction->target > next);
    if (is_jump && path->goal == GOAL_ADDRESS)
        takes = instruction->target <= path->target &&
                (instruction->target > next || next > path->target);
    if (takes || !path_is_far(next, instruction->target) || path->pending_count == 0)
        postpone(path, takes ? next : instruction->target);
    put_bit(path->taken, path->branches++, takes);
    return takes;
}

/* What a way has just passed, which may show that a call cannot have returned. */
struct stretch {
    unsigned calls;      /* Since stack was last given back. */
    bool follows_call;   /* The last instruction was one. */
    bool has_called;     /* Since the last branch. */
    bool has_released;   /* The last change to the sp since then may have been an epilogue's. */
    int32_t last_change; /* To the sp, since the last branch. */
    int64_t arguments;   /* Unless 0, the bytes to pop before a call's last argument is gone. */
};

static void note_instruction(struct stretch *stretch, const struct code *code,
                             const struct instruction *instruction)
{
    int32_t change = instruction_sp_change(instruction, code->decoder);
    if (change != 0) {
        stretch->last_change = change;
        stretch->has_released = instruction_may_end_frame(instruction, code->decoder);
    }
    if (change > 0)
        stretch->calls = 0;
    if (stretch->arguments != 0)
        stretch->arguments = change < stretch->arguments ? stretch->arguments - change : 0;
    if (instruction->is_conditional) {
        stretch->has_called = false;
        stretch->has_released = false;
        stretch->last_change = 0;
    }
    stretch->follows_call = instruction->flow == FLOW_CALL;
    if (!stretch->follows_call)
        return;
    stretch->calls++;
    stretch->has_called = true;
    if (stretch->arguments == 0 && code->decoder->pushes_arguments &&
        stretch->last_change == -code->arch->word_size)
        stretch->arguments = 1;
}

static bool has_strayed(const struct path *path, const struct stretch *stretch, uint64_t address,
                        const struct instruction *instruction)
{
    /* If a branch goes around a call, that way does not depend on the call's returning. */
    if (stretch->follows_call && (is_pending(path, address) ||
                                  (instruction->flow == FLOW_LANDING && path->goal == GOAL_EXIT)))
        return true;
    /* Compilers pop a call's arguments before they branch. Only the cases of a jump table are
     * likely to jump to a pop that they share. */
    if (instruction->flow == FLOW_JUMP && stretch->arguments != 0 &&
        (instruction->is_conditional || path->goal != GOAL_TABLE))
        return true;
    /* The cold parts of many functions lie together, and most end in calls that never return. */
    return instruction->flow == FLOW_JUMP && !instruction->is_conditional && stretch->calls > 1 &&
           path_is_far(address, instruction->target);
}

static bool is_goal(const struct path *path, const struct stretch *stretch, uint64_t address,
                    const struct instruction *instruction)
{
    switch (path->goal) {
    case GOAL_EXIT:
        return instruction->flow >= FLOW_RETURN && instruction->flow <= FLOW_INDIRECT;
    case GOAL_CALL:
        return instruction->flow == FLOW_CALL;
    case GOAL_TABLE:
        return instruction->flow == FLOW_TABLE ||
               (instruction->flow == FLOW_INDIRECT && !stretch->has_released);
    default:
        return path->target - address < instruction->length;
    }
}

/* Follows one way until it reaches the goal or fails. */
static bool advance(struct path *path, struct code *code, uint64_t address, struct stretch stretch)
{
    struct instruction *instruction = &code->last;
    unsigned last_calls = 0;
    while (path_decode(code, address, instruction) &&
           !has_strayed(path, &stretch, address, instruction)) {
        uint64_t next = address + instruction->length;
        bool has_arrived = is_goal(path, &stretch, address, instruction);
        bool is_branch =
            instruction->is_conditional && !(has_arrived && path->goal == GOAL_ADDRESS);
        bool may_loop = instruction->flow == FLOW_JUMP && instruction->target <= address;
        if (!has_arrived && (is_branch || may_loop) && !visit(path, code, address))
            return false;
        if (is_branch && path->branches == PATH_BRANCHES_LIMIT)
            return false;
        path->last_calls = last_calls;
        last_calls += instruction->flow == FLOW_CALL;
        note_instruction(&stretch, code, instruction);
        if (is_branch && !choose(path, instruction, next)) {
            address = next;
            continue;
        }
        path->end = address;
        path->calls = stretch.calls;
        path->has_called = stretch.has_called;
        if (has_arrived || instruction->flow > FLOW_JUMP)
            return has_arrived && path->last_calls <= path->last_calls_limit - 1;
        address = instruction->flow == FLOW_JUMP ? instruction->target : next;
        if (instruction->flow == FLOW_JUMP)
            last_calls = 0;
    }
    return false;
}

/* Goes back to the last branch that has an untried way, and returns where that leads. */
static uint64_t backtrack(struct path *path)
{
    struct pending_way way = path->pending[path->pending_top];
    path->pending_top = (path->pending_top - 1U) % PATH_PENDING_LIMIT;
    path->pending_count--;
    put_bit(path->taken, way.branches, !bit_is_set(path->taken, way.branches));
    path->branches = (uint16_t)(way.branches + 1);
    return address_of(path, way);
}

bool path_search(struct path *path, struct code *code)
{
    while (!path->has_started || path->pending_count > 0) {
        bool follows_call = !path->has_started && path->follows_call;
        uint64_t address = path->has_started ? backtrack(path) : path->start;
        path->has_started = true;
        if (advance(path, code, address,
                    (struct stretch){.calls = path->calls + follows_call,
                                     .follows_call = follows_call}))
            return true;
    }
    return false;
}

int path_follow(const struct path *path, struct code *code, struct path_position *position,
                struct instruction *instruction)
{
    uint64_t address = position->address;
    if (!path_decode(code, address, instruction))
        return -1;
    position->address += instruction->length;
    bool is_taken = true;
    if (instruction->is_conditional && position->branches < path->branches)
        is_taken = bit_is_set(path->taken, position->branches++);
    if (!is_taken) {
        instruction->flow = FLOW_NEXT;
        instruction->effects_count = 0;
        instruction->clobbers = 0;
        return 1;
    }
    if (instruction->flow == FLOW_JUMP)
        position->address = instruction->target;
    return address != path->end || position->branches != path->branches;
}
