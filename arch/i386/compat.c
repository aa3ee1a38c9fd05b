/* libunwind's registers and contexts on i386. */
#include "compat.h"

#include <sys/user.h>

/* libunwind's numbers are not DWARF's, which are the last column. */
#define REGISTERS(each)                                                                            \
    each(EAX, eax, EAX, 0), each(ECX, ecx, ECX, 1), each(EDX, edx, EDX, 2),                        \
        each(EBX, ebx, EBX, 3), each(ESP, esp, ESP, 4), each(EBP, ebp, EBP, 5),                    \
        each(ESI, esi, ESI, 6), each(EDI, edi, EDI, 7), each(EIP, eip, EIP, UNSPOOL_REGISTER_PC),  \
        each(EFLAGS, eflags, EFL, COMPAT_UNTRACKED)

#define INTEGER(NAME, name, GREG, number)                                                          \
    [UNW_X86_##NAME] = {#name, COMPAT_INTEGER, number,                                             \
                        offsetof(ucontext_t, uc_mcontext.gregs[REG_##GREG])}
#define FLOAT(NAME, name) [UNW_X86_##NAME] = {#name, COMPAT_FLOAT, COMPAT_UNTRACKED, 0}
#define ST(n) FLOAT(ST##n, st##n)
#define XMM(n)                                                                                     \
    FLOAT(XMM##n, xmm##n), FLOAT(XMM##n##_lo, xmm##n##_lo), FLOAT(XMM##n##_hi, xmm##n##_hi)
#define NAMED(NAME, text) [UNW_X86_##NAME] = {.name = #text}

/* clang-format off */
const struct compat_register compat_registers[] = {
    REGISTERS(INTEGER), EACH_OF_8(ST), EACH_OF_8(XMM),
    NAMED(TRAPNO, trapno), NAMED(FCW, fcw), NAMED(FSW, fsw), NAMED(FTW, ftw), NAMED(FOP, fop),
    NAMED(FCS, fcs), NAMED(FIP, fip), NAMED(FEA, fea), NAMED(FDS, fds), NAMED(MXCSR, mxcsr),
    NAMED(GS, gs), NAMED(FS, fs), NAMED(ES, es), NAMED(DS, ds), NAMED(SS, ss), NAMED(CS, cs),
    NAMED(TSS, tss), NAMED(LDT, ldt),
    [UNW_X86_CFA] = {"cfi", COMPAT_CFA, UNSPOOL_REGISTER_SP, 0},
};
/* clang-format on */

#define IN_THREAD(NAME, name, GREG, number)                                                        \
    [UNW_X86_##NAME] = offsetof(struct user_regs_struct, name)
const int _UPT_reg_offset[] = {REGISTERS(IN_THREAD)};

const struct compat_habits compat_habits = {.describes_unknown_code = true};

enum {
    USER_CODE_SEGMENT = 0x73,
    USER_CODE_SEGMENT_UNDER_64_BITS = 0x23
};

/* Many crash handlers pass their context to unw_init_local, and so fail to say what it is. The
 * kernel saves the code segment, unw_getcontext zeroes it, and getcontext keeps the floating-point
 * state inside the context. */
static bool is_from_kernel(const ucontext_t *context)
{
    uint16_t segment = (uint16_t)context->uc_mcontext.gregs[REG_CS];
    return (segment == USER_CODE_SEGMENT || segment == USER_CODE_SEGMENT_UNDER_64_BITS) &&
           (const void *)context->uc_mcontext.fpregs != &context->__fpregs_mem;
}

int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    interrupted = interrupted || is_from_kernel(context);
    return unspool_cursor_init_context(cursor, context, interrupted ? 0 : UNSPOOL_START_SUSPENDED);
}
