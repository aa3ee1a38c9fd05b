/* Register states, by which a program keeps the rows of a function and later steps by one. A row is
 * cached under its address anyway, so that address is the whole state. */
#include "compat/adapter.h"
#include "compat/translate.h"
#include "unspool/cfi.h"

#include <string.h>

/* Gives the row's end as an offset in its function: the row's own addresses are the file's. */
static int note_end(void *end, const unspool_cfi_row *row)
{
    *(uint64_t *)end = row->end - row->procedure_start;
    return 0;
}

static int visit_rows(struct compat_cursor *cursor, unw_reg_states_callback visit, void *data)
{
    unspool_procedure procedure;
    int result = unspool_cursor_procedure(&cursor->core, &procedure);
    if (result < 0)
        return translate_error(result);

    for (uint64_t start = procedure.start; start < procedure.end;) {
        uint64_t end = 0;
        result = unspool_cfi_find(unspool_cursor_space(&cursor->core), start, note_end, &end);
        if (result < 0)
            return translate_error(result);
        end += procedure.start;
        if (end <= start)
            return -UNW_EINVAL;

        unw_word_t state = (unw_word_t)start;
        result = visit(data, &state, sizeof(state), (unw_word_t)start, (unw_word_t)end);
        if (result < 0)
            return result;
        start = end;
    }
    return 0;
}

int unw_reg_states_iterate(unw_cursor_t *opaque, unw_reg_states_callback visit, void *data)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    cursor_lock(cursor);
    int result = visit_rows(cursor, visit, data);
    cursor_unlock(cursor);
    return result;
}
LOCAL_TWIN(reg_states_iterate);

int unw_apply_reg_state(unw_cursor_t *opaque, void *state)
{
    unw_word_t address;
    memcpy(&address, state, sizeof(address));

    unspool_cursor *core = &cursor_of(opaque)->core;
    unspool_frame frame;
    unspool_cursor_frame(core, &frame);
    unspool_cursor_set_register(core, UNSPOOL_REGISTER_PC,
                                address + (frame.pc - frame.lookup_address));
    int result = unw_step(opaque);
    if (result <= 0)
        unspool_cursor_set_register(core, UNSPOOL_REGISTER_PC, frame.pc);
    return result;
}
LOCAL_TWIN(apply_reg_state);
