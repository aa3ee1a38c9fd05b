/* libunwind's registers and contexts on x86-64. */
#include "compat.h"

#include <sys/user.h>

/* libunwind's numbers are DWARF's. */
#define REGISTERS(each)                                                                            \
    each(RAX, rax), each(RDX, rdx), each(RCX, rcx), each(RBX, rbx), each(RSI, rsi),                \
        each(RDI, rdi), each(RBP, rbp), each(RSP, rsp), each(R8, r8), each(R9, r9),                \
        each(R10, r10), each(R11, r11), each(R12, r12), each(R13, r13), each(R14, r14),            \
        each(R15, r15), each(RIP, rip)

#define NUMBER(unw) ((unw) == UNW_X86_64_RIP ? UNSPOOL_REGISTER_PC : (unw))
#define INTEGER(NAME, name)                                                                        \
    [UNW_X86_64_##NAME] = {#NAME, COMPAT_INTEGER, NUMBER(UNW_X86_64_##NAME),                       \
                           offsetof(ucontext_t, uc_mcontext.gregs[REG_##NAME])}
const struct compat_register compat_registers[] = {
    REGISTERS(INTEGER),
    [UNW_X86_64_CFA] = {"", COMPAT_CFA, UNSPOOL_REGISTER_SP, 0},
};

#define IN_THREAD(NAME, name) [UNW_X86_64_##NAME] = offsetof(struct user_regs_struct, name)
const int _UPT_reg_offset[] = {REGISTERS(IN_THREAD)};

const struct compat_habits compat_habits = {.marks_interrupted_frame = true,
                                            .describes_unknown_code = true};

enum {
    USER_CODE_SEGMENT = 0x33
};

/* Many crash handlers pass their context to unw_init_local, and so fail to say what it is. The
 * kernel saves the code segment, unw_getcontext zeroes it, and getcontext keeps the floating-point
 * state inside the context. */
static bool is_from_kernel(const ucontext_t *context)
{
    return (uint16_t)context->uc_mcontext.gregs[REG_CSGSFS] == USER_CODE_SEGMENT &&
           (const void *)context->uc_mcontext.fpregs != &context->__fpregs_mem;
}

int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    interrupted = interrupted || is_from_kernel(context);
    return unspool_cursor_init_context(cursor, context, interrupted ? 0 : UNSPOOL_START_SUSPENDED);
}
