/* On s390x a trap leaves the pc after itself, where the next function may begin. Registers alone do
 * not say whether the thread has trapped or has just been called, so the code has to. */
#include "infer/code.h"
#include "space/space.h"
#include "walk/cursor.h"

static bool follows_trap(const unspool_space *space, uint64_t pc)
{
    const struct late_faults *faults = space->arch->late_faults;
    uint8_t code[sizeof faults->trap];
    return source_read(&space->memory, pc - sizeof code, code, sizeof code) == 0 &&
           memcmp(code, faults->trap, sizeof code) == 0;
}

/* A call through a pointer or a stub leaves its target in a register. */
static bool is_in_a_register(const struct registers *registers, uint64_t pc)
{
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (slot != SLOT_PC && slot != SLOT_LINK && registers->known & SLOT_BIT(slot) &&
            registers->words[slot] == pc)
            return true;
    }
    return false;
}

void cursor_notice_trap(struct cursor *cursor)
{
    unspool_space *space = cursor->memory.space;
    const struct registers *registers = &cursor->registers;
    const uint64_t pc = registers->words[SLOT_PC];
    if (!cursor->provenance.is_interrupted || cursor->provenance.is_past_fault ||
        !follows_trap(space, pc))
        return;
    unspool_procedure before = {0}, after = {0};
    const bool has_before = unspool_space_procedure(space, pc - 1, &before) == 0;
    const bool has_after = unspool_space_procedure(space, pc, &after) == 0;
    if (has_before && before.end > pc)
        return;

    const bool has_link = registers->known & SLOT_BIT(SLOT_LINK);
    const uint64_t link = registers->words[SLOT_LINK];
    struct code code = {.arch = space->arch,
                        .decoder = space->arch->decoder,
                        .memory = &space->memory,
                        .end = UINT64_MAX,
                        .work_left = CODE_WORK_LIMIT};
    struct instruction call;
    const bool is_called = has_link && code_decode_call(&code, link, &call);
    if (is_called && (call.target == pc || is_in_a_register(registers, pc)))
        return;
    cursor->provenance.is_past_fault = true;
    /* Unless the link is the trapping function's own, a tail call may have led here. */
    const bool is_own_link =
        has_link && (!is_called || range_holds(before.start, before.end, link - 1) ||
                     (has_before && call.target == before.start));
    if (!is_own_link && (has_after || !has_before))
        cursor->flags |= CURSOR_GUESSED;
}
