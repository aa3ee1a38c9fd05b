/* Follows Go's runtime from one stack to another.
 *
 * A function that switches stacks leaves its frame behind, on the stack of its caller. We call the
 * stack pointer of that frame its home. The runtime keeps the way back in places that differ by
 * release, by CPU and by how far the function has got, so we try each place in turn. A home counts
 * only if the return address there follows a direct call of this very function. */
#include "go/frame.h"

/* The first words of the runtime's `g` and `gobuf`, which every release has left in place. */
enum {
    G_STACK_TOP = 1,
    G_M = 6,
    G_SCHED = 7,
    GOBUF_SP = 0,
    GOBUF_PC = 1,
    GOBUF_LINK = 4, /* Or the next word, where this one is the always empty `ret`. */
};

enum {
    M_WORDS_LIMIT = 40,        /* `curg` is within this many words of the start of an `m`. */
    CALLER_WORDS_LIMIT = 128,  /* How far to look through one frame of the runtime's. */
    VERIFIED_FRAMES_LIMIT = 64 /* A chain that holds for this long is taken to hold. */
};

struct crossing {
    const struct go_frame *frame;
    const struct switched_frame *thread;
    size_t word_size;
    uint64_t sp;
    uint64_t home;
};

/* These three give 0 for what cannot be read. */
static uint64_t register_value(const struct crossing *state, unsigned column)
{
    const struct cfi_machine *machine = &state->thread->machine;
    uint64_t value;
    return machine->get_register(machine->data, column, &value) == 0 ? value : 0;
}

static uint64_t stack_word(const struct crossing *state, uint64_t address)
{
    const struct cfi_machine *machine = &state->thread->machine;
    uint64_t value;
    return machine->load(machine->data, address, state->word_size, &value) == 0 ? value : 0;
}

static uint64_t field(const struct crossing *state, uint64_t object, unsigned word)
{
    uint8_t bytes[sizeof(uint64_t)];
    if (object < SMALLEST_PAGE_SIZE || object % sizeof(uint32_t) != 0 ||
        source_read(state->thread->memory, object + word * state->word_size, bytes,
                    state->word_size) < 0)
        return 0;
    struct reader in = reader_over(bytes, state->word_size, state->frame->arch->order);
    return read_unsigned(&in, state->word_size);
}

static bool frame_at(const struct crossing *state, uint64_t pc, struct go_frame *frame)
{
    return go_find_frame(state->frame->function.table, state->frame->arch,
                         pc - state->thread->machine.bias, frame);
}

static uint64_t return_address_of(const struct crossing *state, const struct go_frame *frame,
                                  uint64_t sp)
{
    if (frame->return_address == 0)
        return register_value(state, frame->arch->return_column);
    return stack_word(state, sp + (uint64_t)(frame->size + frame->return_address));
}

static bool follows_own_call(const struct crossing *state, uint64_t pc)
{
    const struct go_frame *frame = state->frame;
    uint8_t code[CALL_CODE_SIZE];
    return pc >= SMALLEST_PAGE_SIZE &&
           source_read(state->thread->memory, pc - sizeof code, code, sizeof code) == 0 &&
           range_holds(frame->function.start, frame->function.end,
                       frame->abi->call_target(code, pc) - state->thread->machine.bias);
}

/* A stack that is read late may have been reused in part. Its frames then do not lead to a root. */
static bool leads_to_root(const struct crossing *state, uint64_t sp)
{
    struct go_frame frame = *state->frame;
    for (unsigned i = 0; i < VERIFIED_FRAMES_LIMIT; i++) {
        uint64_t pc = return_address_of(state, &frame, sp);
        sp += (uint64_t)frame.size;
        if (!frame_at(state, pc - 1, &frame))
            return false;
        if (frame.role != GO_ORDINARY)
            break;
    }
    return true;
}

static bool try_home(struct crossing *state, uint64_t home)
{
    state->home = home;
    return home >= SMALLEST_PAGE_SIZE && home % state->word_size == 0 &&
           follows_own_call(state, return_address_of(state, state->frame, home)) &&
           (!state->thread->is_late || leads_to_root(state, home));
}

/* The goroutine's stack may move while C runs, so asmcgocall keeps a depth from its top. With no
 * goroutine it has not switched, and keeps the stack pointer itself. */
static bool try_cgo_slots(struct crossing *state)
{
    const struct go_abi *abi = state->frame->abi;
    for (const struct go_cgo_slots *slots = abi->cgo; slots < abi->cgo + COUNT_OF(abi->cgo);
         slots++) {
        uint64_t goroutine = stack_word(state, state->sp + slots->goroutine);
        uint64_t depth = stack_word(state, state->sp + slots->depth);
        if (try_home(state, goroutine ? field(state, goroutine, G_STACK_TOP) - depth : depth))
            return true;
    }
    return false;
}

/* Code that calls the vDSO keeps its stack pointer in a register that C preserves. */
static bool try_saved_registers(struct crossing *state)
{
    const struct arch *arch = state->frame->arch;
    for (unsigned slot = SLOT_FP; slot < SLOT_FIRST_FLOAT; slot++)
        if ((arch->callee_saved & SLOT_BIT(slot)) &&
            try_home(state, register_value(state, arch_column(arch, slot))))
            return true;
    return false;
}

/* The frame pointer still points into the old stack: at this function's frame or, in releases
 * where it builds none, at the top of its caller's. */
static bool try_frame_pointer(struct crossing *state)
{
    const struct go_frame *frame = state->frame;
    uint64_t fp = register_value(state, arch_column(frame->arch, SLOT_FP));
    if (frame->frame_pointer != 0)
        return try_home(state, fp - (uint64_t)(frame->size + frame->frame_pointer));
    if (frame->abi->frame_pointer != GO_FRAME_POINTER_ON_TOP || fp < SMALLEST_PAGE_SIZE)
        return false;
    struct go_frame caller;
    for (unsigned i = 1; i <= CALLER_WORDS_LIMIT; i++) {
        uint64_t home = fp - i * state->word_size;
        if (frame_at(state, return_address_of(state, frame, home) - 1, &caller) &&
            home + (uint64_t)(frame->size + caller.size + caller.frame_pointer) == fp &&
            try_home(state, home))
            return true;
    }
    return false;
}

/* Returns the `gobuf` of the next goroutine that belongs to this thread, or 0. The place of `curg`
 * in an `m` varies, but it and the few like it point back at the `m`. */
static uint64_t next_gobuf(const struct crossing *state, unsigned *word)
{
    unsigned column = state->frame->abi->goroutine_column;
    uint64_t m = column ? field(state, register_value(state, column), G_M) : 0;
    while (m != 0 && ++*word < M_WORDS_LIMIT) {
        uint64_t goroutine = field(state, m, *word);
        if (field(state, goroutine, G_M) == m)
            return goroutine + G_SCHED * state->word_size;
    }
    return 0;
}

static bool try_goroutines(struct crossing *state)
{
    unsigned word = 0;
    for (uint64_t gobuf; (gobuf = next_gobuf(state, &word)) != 0;)
        if (try_home(state, field(state, gobuf, GOBUF_SP)))
            return true;
    return false;
}

/* cgocallback's second argument points into the frame of the C stub that called it, and it passes
 * the same on. So its home is just below that, where the argument is found again. */
static bool try_callback_arguments(struct crossing *state)
{
    uint64_t offset = state->frame->abi->arguments + state->word_size;
    uint64_t stub = stack_word(state, state->sp + offset);
    for (unsigned i = 1; i <= CALLER_WORDS_LIMIT && stub != 0; i++) {
        uint64_t slot = align_down(stub, state->word_size) - i * state->word_size;
        if (stack_word(state, slot) == stub &&
            try_home(state, slot - offset - (uint64_t)state->frame->size))
            return true;
    }
    return false;
}

/* On the goroutine's stack cgocallback fakes a frame that returns to where Go last called C. That
 * leaves out the C frames in between, but needs no other stack. */
static bool skip_c_frames(const struct crossing *state, struct cfi_row *row)
{
    struct go_frame outer;
    if (!frame_at(state, return_address_of(state, state->frame, state->sp), &outer))
        return false;
    if (strcmp(outer.function.name, "runtime.systemstack_switch") != 0)
        return outer.role == GO_OUTERMOST;
    /* That is a stand-in for the frame of asmcgocall, and is not reached by a call. */
    go_frame_row(&outer, row);
    row->cfa_offset += state->frame->size;
    return true;
}

/* morestack never returns. It saves the state of its caller, which has no frame yet, and the stack
 * may then be moved. Once the scheduler has taken the goroutine away, there is no caller. */
static bool resume_from_gobuf(const struct crossing *state, struct cfi_row *row)
{
    const struct arch *arch = state->frame->arch;
    int32_t word_size = arch->word_size;
    struct go_frame caller;
    unsigned word = 0;
    uint64_t gobuf;
    do {
        gobuf = next_gobuf(state, &word);
        if (gobuf == 0)
            return false;
    } while (!frame_at(state, field(state, gobuf, GOBUF_PC) - 1, &caller) ||
             caller.size != arch->call_pushes || caller.role != GO_ORDINARY);
    int32_t link = field(state, gobuf, GOBUF_LINK) ? GOBUF_LINK : GOBUF_LINK + 1;
    row->cfa_offset = (int64_t)(gobuf - state->sp);
    row->count = 0;
    row->return_column = GO_PC_COLUMN;
    go_add_rule(row, row->cfa.column, UNSPOOL_CFI_OFFSET, GOBUF_SP * word_size);
    go_add_rule(row, GO_PC_COLUMN, UNSPOOL_CFI_OFFSET, GOBUF_PC * word_size);
    go_add_rule(row, arch_column(arch, SLOT_FP), UNSPOOL_CFI_OFFSET, (link + 1) * word_size);
    if (!arch->call_pushes)
        go_add_rule(row, arch->return_column, UNSPOOL_CFI_OFFSET, link * word_size);
    return true;
}

static bool find_home(struct crossing *state)
{
    switch (state->frame->role) {
    case GO_MORESTACK:
        return false;
    case GO_ABANDONS:
        /* With no frame, the link register would make any stack look like home. */
        return state->frame->return_address != 0 && try_home(state, state->sp);
    case GO_SYSTEMSTACK:
        return try_home(state, state->sp) || try_frame_pointer(state) || try_goroutines(state);
    case GO_ASMCGOCALL:
        return try_cgo_slots(state) || try_home(state, state->sp) || try_goroutines(state);
    case GO_CGOCALLBACK:
        return try_home(state, state->sp) ||
               (!state->thread->is_late && try_callback_arguments(state));
    default:
        return try_home(state, state->sp) || try_saved_registers(state) || try_frame_pointer(state);
    }
}

bool go_cross(const struct go_frame *frame, const struct switched_frame *thread,
              struct cfi_row *row)
{
    struct crossing state = {frame, thread, .word_size = frame->arch->word_size};
    go_frame_row(frame, row);
    state.sp = register_value(&state, row->cfa.column);
    if (find_home(&state)) {
        row->cfa_offset += (int64_t)(state.home - state.sp);
        return true;
    }
    if (frame->role == GO_CGOCALLBACK)
        return skip_c_frames(&state, row);
    if (frame->role == GO_MORESTACK && !thread->is_late && resume_from_gobuf(&state, row))
        return true;
    go_add_rule(row, row->return_column, UNSPOOL_CFI_UNDEFINED, 0);
    return frame->role == GO_MORESTACK || frame->role == GO_ABANDONS;
}
