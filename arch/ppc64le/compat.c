/* libunwind's registers and contexts on ppc64le. */
#include "compat.h"

/* libunwind's numbers are DWARF's. Contexts and NT_PRSTATUS both hold the kernel's pt_regs. */
enum {
    NIP = 32,
    CTR = 35,
    LR,
    XER,
    CCR
};

#define IN_CONTEXT(position) (offsetof(ucontext_t, uc_mcontext.gp_regs) + 8 * (position))
#define R(n) [n] = {"GPR" #n, COMPAT_INTEGER, n, IN_CONTEXT(n)}
#define F(n) [UNW_PPC64_F##n] = {"FPR" #n, COMPAT_FLOAT, UNW_PPC64_F##n, 0}
#define V(n) [UNW_PPC64_V##n] = {.name = "VR" #n}
#define CR(n) [UNW_PPC64_CR##n] = {.name = "CR" #n}

const struct compat_register compat_registers[] = {
    EACH_OF_32(R),
    EACH_OF_32(F),
    EACH_OF_32(V),
    [UNW_PPC64_LR] = {"LR", COMPAT_INTEGER, UNW_PPC64_LR, IN_CONTEXT(LR)},
    [UNW_PPC64_CTR] = {"CTR", COMPAT_INTEGER, COMPAT_UNTRACKED, IN_CONTEXT(CTR)},
    [UNW_PPC64_ARG_POINTER] = {.name = "ARG_POINTER"},
    [UNW_PPC64_CR0] = {"CR0", COMPAT_INTEGER, COMPAT_UNTRACKED, IN_CONTEXT(CCR)},
    CR(1),
    CR(2),
    CR(3),
    CR(4),
    CR(5),
    CR(6),
    CR(7),
    [UNW_PPC64_XER] = {"XER", COMPAT_INTEGER, COMPAT_UNTRACKED, IN_CONTEXT(XER)},
    [UNW_PPC64_VRSAVE] = {.name = "VRSAVE"},
    [UNW_PPC64_VSCR] = {.name = "VSCR"},
    [UNW_PPC64_SPE_ACC] = {.name = "SPE_ACC"},
    [UNW_PPC64_SPEFSCR] = {.name = "SPEFSCR"},
    [UNW_PPC64_FRAME_POINTER] = {.name = "FRAME_POINTER"},
    [UNW_PPC64_NIP] = {"NIP", COMPAT_INTEGER, UNSPOOL_REGISTER_PC, IN_CONTEXT(NIP)},
};

#define IN_THREAD(n) [n] = (8 * (n))
const int _UPT_reg_offset[] = {
    EACH_OF_32(IN_THREAD),     [UNW_PPC64_LR] = 8 * LR,   [UNW_PPC64_CTR] = 8 * CTR,
    [UNW_PPC64_CR0] = 8 * CCR, [UNW_PPC64_XER] = 8 * XER, [UNW_PPC64_NIP] = 8 * NIP,
};

const struct compat_habits compat_habits = {0};

/* The pc of any context is the next instruction to run. Nothing tells the kernel's from
 * getcontext's, so both start as an interrupted frame would. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    (void)interrupted;
    return unspool_cursor_init_context(cursor, context, 0);
}

/* The ELF V2 ABI has no function descriptors, so a function's address is its entry point. */
int unw_tdep_get_func_addr(unw_addr_space_t space, unw_word_t address, unw_word_t *entry_point)
{
    (void)space;
    *entry_point = address;
    return 0;
}
