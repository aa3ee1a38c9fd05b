/* libunwind's registers and contexts on RISC-V 64. */
#include "compat.h"

/* libunwind's numbers are DWARF's. Contexts and NT_PRSTATUS both hold the integer registers in
 * order, with the pc where x0 would be. */
#define IN_CONTEXT(n) (offsetof(ucontext_t, uc_mcontext.__gregs) + 8 * (n))
#define X(n, name) [n] = {#name, COMPAT_INTEGER, n, IN_CONTEXT(n)}
#define F(n, name) [UNW_RISCV_F##n] = {#name, COMPAT_FLOAT, UNW_RISCV_F##n, 0}

/* clang-format off */
const struct compat_register compat_registers[] = {
    [UNW_RISCV_X0] = {.name = "zero"},
    X(1, ra), X(2, sp), X(3, gp), X(4, tp), X(5, t0), X(6, t1), X(7, t2), X(8, s0), X(9, s1),
    X(10, a0), X(11, a1), X(12, a2), X(13, a3), X(14, a4), X(15, a5), X(16, a6), X(17, a7),
    X(18, s2), X(19, s3), X(20, s4), X(21, s5), X(22, s6), X(23, s7), X(24, s8), X(25, s9),
    X(26, s10), X(27, s11), X(28, t3), X(29, t4), X(30, t5), X(31, t6),
    F(0, ft0), F(1, ft1), F(2, ft2), F(3, ft3), F(4, ft4), F(5, ft5), F(6, ft6), F(7, ft7),
    F(8, fs0), F(9, fs1), F(10, fa0), F(11, fa1), F(12, fa2), F(13, fa3), F(14, fa4), F(15, fa5),
    F(16, fa6), F(17, fa7), F(18, fs2), F(19, fs3), F(20, fs4), F(21, fs5), F(22, fs6), F(23, fs7),
    F(24, fs8), F(25, fs9), F(26, fs10), F(27, fs11), F(28, ft8), F(29, ft9), F(30, ft10),
    F(31, ft11),
    [UNW_RISCV_PC] = {"pc", COMPAT_INTEGER, UNSPOOL_REGISTER_PC, IN_CONTEXT(0)},
};
/* clang-format on */

#define IN_THREAD(n) [n] = (8 * (n))
const int _UPT_reg_offset[] = {EACH_OF_32(IN_THREAD), [UNW_RISCV_PC] = 0};

const struct compat_habits compat_habits = {0};

/* The pc of any context is the next instruction to run. Nothing tells the kernel's from
 * getcontext's, so both start as an interrupted frame would. Registers that getcontext leaves out
 * are scratch, and no row of its caller refers to them. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    (void)interrupted;
    return unspool_cursor_init_context(cursor, context, 0);
}
