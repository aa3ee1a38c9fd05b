/* libunwind's registers and contexts on AArch64. */
#include "compat.h"

/* libunwind's numbers are DWARF's. Contexts and NT_PRSTATUS both hold the first 34 in order. */
#define INTEGER(n, name, number)                                                                   \
    [n] = {name, COMPAT_INTEGER, number, offsetof(unw_context_t, uc_mcontext.regs) + 8 * (n)}
#define X(n) INTEGER(n, "x" #n, n)
#define V(n) [UNW_AARCH64_V##n] = {"v" #n, COMPAT_FLOAT, UNW_AARCH64_V##n, 0}

/* clang-format off */
const struct compat_register compat_registers[] = {
    EACH_OF_16(X), INTEGER(16, "ip0", 16), INTEGER(17, "ip1", 17),
    X(18), X(19), X(20), X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28),
    INTEGER(29, "fp", 29), INTEGER(30, "lr", 30), INTEGER(UNW_AARCH64_SP, "sp", 31),
    INTEGER(UNW_AARCH64_PC, "pc", UNSPOOL_REGISTER_PC),
    INTEGER(UNW_AARCH64_PSTATE, "", COMPAT_UNTRACKED),
    EACH_OF_32(V), [UNW_AARCH64_FPSR] = {.name = "fpsr"}, [UNW_AARCH64_FPCR] = {.name = "fpcr"},
};
/* clang-format on */

#define IN_THREAD(n) [n] = (8 * (n))
const int _UPT_reg_offset[] = {EACH_OF_32(IN_THREAD), IN_THREAD(UNW_AARCH64_PC),
                               IN_THREAD(UNW_AARCH64_PSTATE)};

const struct compat_habits compat_habits = {0};

enum {
    FPSIMD_RECORD = 0x46508001,
    FIRST_SAVED_FLOAT = 8,
    SAVED_FLOATS = 8
};

/* libunwind's own unw_getcontext, which is inline in its header, saves no vector register. The live
 * ones are then the best there is: nothing in the drop-in has changed them. */
static void read_floats(const unw_context_t *context, uint64_t floats[SAVED_FLOATS])
{
    const unw_fpsimd_context_t *record = (const void *)context->uc_mcontext.__reserved;
    if (record->_ctx_magic != FPSIMD_RECORD) {
        __asm__ volatile("stp d8, d9, [%0]\n stp d10, d11, [%0, #16]\n"
                         "stp d12, d13, [%0, #32]\n stp d14, d15, [%0, #48]"
                         :
                         : "r"(floats)
                         : "memory");
        return;
    }
    for (size_t i = 0; i < SAVED_FLOATS; i++)
        floats[i] = record->vregs[2 * (FIRST_SAVED_FLOAT + i)];
}

/* The pc of any context is the next instruction to run, and with that inline code the return
 * address may still be in x30. So the frame starts as an interrupted one would. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    if (interrupted)
        return unspool_cursor_init_context(cursor, context, 0);

    uint64_t floats[SAVED_FLOATS] = {0};
    read_floats(context, floats);

    const struct unw_sigcontext *saved = &context->uc_mcontext;
    unspool_register registers[COMPAT_START_LIMIT];
    size_t count = 0;
    for (int i = UNW_AARCH64_X19; i <= UNW_AARCH64_X30; i++)
        registers[count++] = (unspool_register){i, saved->regs[i]};
    for (int i = 0; i < SAVED_FLOATS; i++)
        registers[count++] = (unspool_register){UNW_AARCH64_V8 + i, floats[i]};
    registers[count++] = (unspool_register){UNSPOOL_REGISTER_SP, saved->sp};
    registers[count++] = (unspool_register){UNSPOOL_REGISTER_PC, saved->pc};
    return unspool_cursor_init_registers(cursor, unspool_space_local(), registers, count, 0);
}
