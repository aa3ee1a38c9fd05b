/* Goes on running at a cursor's frame. */
#include "local/local.h"
#include "local/untracked.h"

/* Returns the slots that have a value, or 0 if a saved one cannot be read. */
static uint64_t gather(const struct cursor *cursor, uint64_t words[SLOT_LIMIT])
{
    const struct registers *registers = &cursor->registers;
    struct memory memory = cursor->memory;
    uint64_t wanted = registers->known &
                      (SLOTS_ALWAYS_KNOWN | HOST_ARCH.callee_saved | registers->visible_scratch);
    memset(words, 0, SLOT_LIMIT * sizeof *words);
    words[SLOT_LINK] = registers->words[SLOT_PC];
    for (uint64_t left = wanted; left != 0; left &= left - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(left);
        if (registers_read(registers, &memory, slot, &words[slot]) < 0)
            return 0;
    }
    return wanted;
}

/* Each step has passed one entry of the shadow stack: a return address, or a signal's token. */
static uintptr_t shadow_stack_at(const struct cursor *cursor, uint32_t depth)
{
    return cursor->shadow_stack ? cursor->shadow_stack + depth * sizeof(uintptr_t) : 0;
}

/* Only the kernel can restore all of an interrupted frame, and the signal mask with it. So the
 * registers go into its signal frame, and the jump is to the trampoline. */
static int resume_by_sigreturn(const struct cursor *cursor,
                               uint64_t words[SLOT_LIMIT + UNTRACKED_HOMES], uint64_t slots)
{
    const struct register_layout *layout = HOST_ARCH.signal_context;
    uintptr_t context = cursor->trampoline.context;
    struct memory memory = cursor->memory;
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (!(slots & SLOT_BIT(slot)) || layout->offsets[slot] == 0)
            continue;
        size_t offset = arch_context_offset(&HOST_ARCH, layout, pointer_to(context), slot);
        int error =
            memory_store(&memory, context + offset, arch_slot_size(&HOST_ARCH, slot), words[slot]);
        if (error)
            return error;
    }
    if (!cursor->provenance.is_interrupted)
        host_redirect_context(pointer_to(context), &words[SLOT_LIMIT]);
    words[SLOT_PC] = cursor->trampoline.pc;
    words[SLOT_SP] = cursor->trampoline.sp;
    host_resume(words, shadow_stack_at(cursor, cursor->trampoline.depth));
}

int unspool_cursor_resume(const unspool_cursor *cursor, unsigned flags)
{
    const struct cursor *own = const_cursor_of(cursor);
    if (!own->memory.space->is_local || own->memory.is_snapshot ||
        (flags & ~(unsigned)UNSPOOL_RESUME_KEEP_SIGNAL_MASK))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (own->flags & (CURSOR_GUESSED | CURSOR_INFERRED | CURSOR_SP_IS_BOUND))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    uint64_t words[SLOT_LIMIT + UNTRACKED_HOMES];
    uint64_t slots = gather(own, words);
    if (slots == 0)
        return UNSPOOL_ERROR_UNREADABLE;
    if (HOST_ARCH.untracked)
        untracked_find_homes(own, &words[SLOT_LIMIT]);
    if (own->trampoline.context && !(flags & UNSPOOL_RESUME_KEEP_SIGNAL_MASK))
        return resume_by_sigreturn(own, words, slots);
    host_resume(words, shadow_stack_at(own, own->depth));
}
