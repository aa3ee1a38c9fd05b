/* Walks to a frame a second time, to find the registers that a cursor has no room for. Only
 * resuming needs them, so no other walk pays for them. */
#include "local/untracked.h"

#include "local/local.h"
#include "walk/find.h"

/* Linkers put the instruction that reloads the TOC pointer after each call that may change it. */
static void note_toc(const struct cursor *frame, uint64_t homes[UNTRACKED_HOMES])
{
    const struct untracked_registers *untracked = HOST_ARCH.untracked;
    uint64_t pc = frame->registers.words[SLOT_PC];
    uint32_t next = 0;
    if (frame->provenance.is_interrupted && frame->trampoline.context)
        homes[UNTRACKED_TOC] = frame->trampoline.context + untracked->toc_context_offset;
    /* A live frame's return address is in code. A signal may have come from a jump to anywhere. */
    if (frame->memory.is_live && !frame->provenance.is_interrupted)
        memcpy(&next, pointer_to(pc), sizeof next);
    else
        source_read(&frame->memory.space->memory, pc, &next, sizeof next);
    if (next == untracked->toc_reload)
        homes[UNTRACKED_TOC] = frame->registers.words[SLOT_SP] + untracked->toc_stack_offset;
}

/* Notes what the function at `address` saved in the frame with that CFA. */
static NOINLINE void note_row(uint64_t address, enum module_use use, uint64_t cfa,
                              uint64_t homes[UNTRACKED_HOMES])
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS + UNTRACKED_HOMES];
    struct cfi_row row = {.rules = rules, .capacity = COUNT_OF(rules)};
    struct lookup lookup;
    if (space_lookup(local_space(), address, use, &lookup) != 0 ||
        lookup_row(&lookup, false, &row) != 0)
        row.count = 0;
    lookup_release(&lookup);
    for (size_t i = 0; i < UNTRACKED_TOC; i++) {
        const struct cfi_rule *rule = cfi_row_rule(&row, HOST_ARCH.untracked->columns[i]);
        if (rule && rule->kind == UNSPOOL_CFI_OFFSET)
            homes[i] = cfa + (uint64_t)(int64_t)rule->operand;
    }
}

/* Returns false if the cursor does not come to the target's frame. */
static bool note_frames(unspool_cursor *cursor, const struct cursor *target,
                        uint64_t homes[UNTRACKED_HOMES])
{
    struct cursor *frame = cursor_of(cursor);
    unspool_cursor_set_fallbacks(cursor, UNSPOOL_FALLBACK_TRAMPOLINE);
    for (;;) {
        note_toc(frame, homes);
        /* A function that has built no frame has its caller's stack pointer. */
        if (frame->registers.words[SLOT_SP] == target->registers.words[SLOT_SP] &&
            frame->provenance.is_interrupted == target->provenance.is_interrupted)
            return true;
        uint64_t address = cursor_lookup_address(frame);
        enum module_use use = memory_module_use(&frame->memory);
        struct cache_value rule;
        if (rule_find(local_space(), &frame->checked, address, use, &rule) < 0 ||
            unspool_step(cursor) <= 0)
            return false;
        if (rule_has(rule, RULE_PARTIAL | RULE_SPECIAL) && !frame->provenance.is_interrupted)
            note_row(address, use, frame->registers.words[SLOT_SP] + HOST_ARCH.cfa_bias, homes);
    }
}

NOINLINE void untracked_find_homes(const struct cursor *target, uint64_t homes[UNTRACKED_HOMES])
{
    unspool_cursor cursor;
    memset(homes, 0, UNTRACKED_HOMES * sizeof *homes);
    unspool_cursor_init(&cursor);
    /* This function's own frame will be gone before the homes are read. */
    if (unspool_step(&cursor) > 0 && note_frames(&cursor, target, homes))
        return;
    /* The target is on another stack, or its stack pointer has been changed. */
    memset(homes, 0, UNTRACKED_HOMES * sizeof *homes);
    unsigned flags = target->flags & CURSOR_SUSPENDED ? UNSPOOL_START_SUSPENDED : 0;
    if (unspool_cursor_init_context(&cursor, target->context, flags) != 0)
        return;
    homes[UNTRACKED_TOC] = (uintptr_t)target->context + HOST_ARCH.untracked->toc_context_offset;
    if (!note_frames(&cursor, target, homes))
        memset(homes, 0, UNTRACKED_HOMES * sizeof *homes);
}
