/* The registers of a frame.
 *
 * A register that no callee has saved is still in its first home: the thread, or the context that
 * the walk began with. libunwind reports and rewrites it there, and so do we. */
#include "arch.h"
#include "compat/adapter.h"
#include "compat/translate.h"

#include <string.h>

static bool is_first_frame(const struct compat_cursor *cursor)
{
    unspool_frame frame;
    unspool_cursor_frame(&cursor->core, &frame);
    return frame.method == UNSPOOL_METHOD_START;
}

static int access_home(const struct compat_cursor *cursor, unw_regnum_t number, unw_word_t *value,
                       bool write)
{
    if (!(cursor->flags & CURSOR_REMOTE))
        return local_access_reg(NULL, number, value, write, cursor->argument);
    unw_addr_space_t space = cursor->space;
    int result = space->accessors.access_reg(space, number, value, write, cursor->argument);
    return result == 0 ? 0 : -UNW_EBADREG;
}

/* For a register that is not in memory. It may instead have been moved or computed. */
static bool is_at_home(const struct compat_cursor *cursor, unw_regnum_t number)
{
    if (is_first_frame(cursor))
        return true;
    unw_word_t in_frame;
    unw_word_t at_home;
    return number != UNW_REG_IP && number != UNW_REG_SP &&
           translate_integer(&cursor->core, number, &in_frame) == 0 &&
           access_home(cursor, number, &at_home, false) == 0 && in_frame == at_home;
}

static NOINLINE int read_integer(const struct compat_cursor *cursor, unw_regnum_t number,
                                 unw_word_t *value)
{
    cursor_lock(cursor);
    int result = translate_integer(&cursor->core, number, value);
    if (result == -UNW_EBADREG && is_first_frame(cursor))
        result = access_home(cursor, number, value, false);
    cursor_unlock(cursor);
    return result;
}

/* Profilers call this for each frame, so it looks inside the cursor, which starts with the values
 * of the pc and the stack pointer. That is safe because the two libraries are installed together.
 */
int unw_get_reg(unw_cursor_t *opaque, int number, unw_word_t *value)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    if (LIKELY(number == UNW_REG_IP))
        *value = cursor->flags & CURSOR_ENDED ? 0 : (unw_word_t)cursor->core.opaque[SLOT_PC];
    else if (number == UNW_REG_SP)
        *value = (unw_word_t)cursor->core.opaque[SLOT_SP];
    else
        return read_integer(cursor, number, value);
    return 0;
}
LOCAL_TWIN(get_reg);

/* Where calls leave the return address in a register, UNW_REG_IP may be that register's number. It
 * still means the pc. */
static unw_regnum_t resolve_role(unw_regnum_t number)
{
    if (number != UNW_REG_IP)
        return number;
    while (compat_registers[number].number != UNSPOOL_REGISTER_PC)
        number++;
    return number;
}

/* A new pc in a function with handlers is a landing pad, which expects the arguments of the call to
 * be off the stack. Only the old pc says how many there are. */
static void note_redirection(struct compat_cursor *cursor)
{
    if (cursor->flags & CURSOR_REDIRECTED)
        return;
    unspool_procedure procedure;
    bool has_handlers = unspool_cursor_procedure(&cursor->core, &procedure) == 0 && procedure.lsda;
    cursor->pushed_arguments = has_handlers ? (uint32_t)procedure.arguments_size : 0;
    cursor->flags |= CURSOR_REDIRECTED;
}

static int write_memory(const struct compat_cursor *cursor, uint64_t address, unw_word_t value)
{
    if (cursor->flags & CURSOR_REMOTE)
        return translate_error(
            bridge_write(cursor->space, cursor->argument, address, &value, sizeof(value)));
    memcpy((void *)(uintptr_t)address, &value, sizeof(value));
    return 0;
}

static int write_integer(struct compat_cursor *cursor, unw_regnum_t number, unw_word_t value)
{
    int own = compat_registers[number].number;
    uint64_t address;
    bool in_memory = unspool_cursor_locate_register(&cursor->core, own, &address) > 0;
    bool at_home = !in_memory && is_at_home(cursor, number);
    if (own == UNSPOOL_REGISTER_PC)
        note_redirection(cursor);

    int result = unspool_cursor_set_register(&cursor->core, own, value);
    if (result < 0 && result != UNSPOOL_ERROR_INVALID_ARGUMENT)
        return translate_error(result);
    if (at_home)
        return access_home(cursor, number, &value, true);
    if (result < 0)
        return -UNW_EBADREG;

    if (own == UNSPOOL_REGISTER_PC)
        cursor->flags &= ~(unsigned)CURSOR_ENDED;
    /* Programs set the pc or the link register to divert a return. The native call changes those
     * in the cursor alone, so the value is also put where the callee will find it. */
    return in_memory && number != UNW_REG_SP ? write_memory(cursor, address, value) : 0;
}

int unw_set_reg(unw_cursor_t *opaque, int number, unw_word_t value)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    unsigned kind = translate_register(number)->kind;
    if (kind != COMPAT_INTEGER)
        return kind == COMPAT_CFA ? -UNW_EREADONLYREG : -UNW_EBADREG;

    cursor_lock(cursor);
    int result = write_integer(cursor, resolve_role(number), value);
    cursor_unlock(cursor);
    return result;
}
LOCAL_TWIN(set_reg);

static int access_float_at_home(const struct compat_cursor *cursor, unw_regnum_t number,
                                unw_fpreg_t *value, bool write)
{
    unw_addr_space_t space = cursor_space(cursor);
    if (!space->accessors.access_fpreg || !is_first_frame(cursor))
        return -UNW_EBADREG;
    int result = space->accessors.access_fpreg(space, number, value, write, cursor->argument);
    return result == 0 ? 0 : -UNW_EBADREG;
}

int unw_get_fpreg(unw_cursor_t *opaque, int number, unw_fpreg_t *value)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    if (translate_register(number)->kind != COMPAT_FLOAT)
        return -UNW_EBADREG;

    cursor_lock(cursor);
    int result = translate_float(&cursor->core, number, value);
    if (result == -UNW_EBADREG)
        result = access_float_at_home(cursor, number, value, false);
    cursor_unlock(cursor);
    return result;
}
LOCAL_TWIN(get_fpreg);

int unw_set_fpreg(unw_cursor_t *opaque, int number, unw_fpreg_t value)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    const struct compat_register *entry = translate_register(number);
    if (entry->kind != COMPAT_FLOAT)
        return -UNW_EBADREG;

    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    cursor_lock(cursor);
    int result = unspool_cursor_set_register(&cursor->core, entry->number, bits);
    int at_home = access_float_at_home(cursor, number, &value, true);
    cursor_unlock(cursor);
    return result == UNSPOOL_ERROR_INVALID_ARGUMENT ? at_home : translate_error(result);
}
LOCAL_TWIN(set_fpreg);

static void locate(const struct compat_cursor *cursor, unw_regnum_t number,
                   unw_save_loc_t *location)
{
    const struct compat_register *entry = &compat_registers[number];
    uint64_t address;
    if (unspool_cursor_locate_register(&cursor->core, entry->number, &address) > 0) {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = (unw_word_t)address;
    } else if (entry->kind != COMPAT_INTEGER || !is_at_home(cursor, number)) {
        location->type = UNW_SLT_NONE;
    } else if (cursor->flags & CURSOR_REMOTE) {
        location->type = UNW_SLT_REG;
        location->u.regnum = number;
    } else {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = (unw_word_t)cursor->argument + entry->context_offset;
    }
}

int unw_get_save_loc(unw_cursor_t *opaque, int number, unw_save_loc_t *location)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    memset(location, 0, sizeof(*location));
    if (translate_register(number)->kind != COMPAT_ABSENT) {
        cursor_lock(cursor);
        locate(cursor, resolve_role(number), location);
        cursor_unlock(cursor);
    }
    return 0;
}
LOCAL_TWIN(get_save_loc);

int unw_tdep_is_fpreg(int number)
{
    return translate_register(number)->kind == COMPAT_FLOAT;
}

const char *unw_regname(unw_regnum_t number)
{
    const char *name = translate_register(number)->name;
    return name[0] != '\0' ? name : "???";
}
