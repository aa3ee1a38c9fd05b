/* Works out the caller by the hook that a runtime has registered. */
#include "walk/caller.h"

int caller_by_hook(struct cursor *cursor, const struct generated_code *code, struct caller *caller)
{
    /* There is no telling which registers a hook reads. */
    if (cursor->flags & CURSOR_SPARSE) {
        cursor->flags |= CURSOR_WANTS_REGISTERS;
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    }
    unspool_cursor copy;
    struct cursor *frame = cursor_of(&copy);
    *frame = *cursor;
    frame->flags |= CURSOR_IN_HOOK;
    int result = code->step(code->step_data, &copy);
    if (result <= 0)
        return result;
    caller->registers = frame->registers;
    caller->registers.known &= ~SLOT_BIT(SLOT_LINK);
    caller->registers.visible_scratch = 0;
    caller_set_sp(cursor, caller, caller->registers.words[SLOT_SP]);
    caller->provenance.method = UNSPOOL_METHOD_HOOK;
    /* The hook does not say where it read the pc, so its word is taken that the frame has one. */
    caller->is_vouched_for = true;
    return 1;
}
