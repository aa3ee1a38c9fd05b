/* libunwind's registers and contexts on s390x. */
#include "compat.h"

#define R(n) [n] = {"R" #n, COMPAT_INTEGER, n, offsetof(ucontext_t, uc_mcontext.gregs[n])}
/* libunwind numbers the floats in order. In each group of eight, DWARF has the even ones first. */
#define F(n) [UNW_S390X_F##n] = {"F" #n, COMPAT_FLOAT, 16 + ((n)&8) + (n) % 2 * 4 + (n) % 8 / 2, 0}

const struct compat_register compat_registers[] = {
    EACH_OF_16(R),
    EACH_OF_16(F),
    [UNW_S390X_IP] = {"IP", COMPAT_INTEGER, UNSPOOL_REGISTER_PC,
                      offsetof(ucontext_t, uc_mcontext.psw.addr)},
    [UNW_S390X_CFA] = {"", COMPAT_CFA, UNSPOOL_REGISTER_SP, 0},
};

/* NT_PRSTATUS starts with the PSW, whose second word is the pc. */
#define IN_THREAD(n) [n] = (16 + 8 * (n))
const int _UPT_reg_offset[] = {EACH_OF_16(IN_THREAD), [UNW_S390X_IP] = 8};

const struct compat_habits compat_habits = {0};

/* unw_getcontext fills the PSW as the kernel does, so both start as an interrupted frame would. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    (void)interrupted;
    return unspool_cursor_init_context(cursor, context, 0);
}
