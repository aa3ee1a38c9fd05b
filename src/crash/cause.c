/* Names fatal signals and their causes, as sigaction(2) lists them. */
#include "crash/cause.h"

#include "arch.h"
#include "base/number.h"

enum {
    /* Older C libraries lack SYS_SECCOMP, SEGV_MTEAERR, SEGV_MTESERR and SEGV_CPERR. */
    SYSTEM_CALL_FILTERED = 1,
    EARLIER_TAG_MISMATCH = 8,
    TAG_MISMATCH = 9,
    CONTROL_PROTECTION = 10,
    /* A fault this close to the stack pointer is the stack running into its guard. */
    OVERFLOW_REACH = 64 * 1024
};

const struct crash_signal crash_signals[CRASH_SIGNALS] = {
    {SIGSYS, "SIGSYS", {[SYSTEM_CALL_FILTERED] = "refused by a seccomp filter"}},
    {SIGILL,
     "SIGILL",
     {[ILL_ILLOPC] = "illegal opcode",
      [ILL_ILLOPN] = "illegal operand",
      [ILL_ILLADR] = "illegal addressing mode",
      [ILL_ILLTRP] = "illegal trap",
      [ILL_PRVOPC] = "privileged opcode",
      [ILL_PRVREG] = "privileged register"}},
    {SIGFPE,
     "SIGFPE",
     {[FPE_INTDIV] = "integer division by zero",
      [FPE_INTOVF] = "integer overflow",
      [FPE_FLTDIV] = "floating-point division by zero",
      [FPE_FLTOVF] = "floating-point overflow",
      [FPE_FLTUND] = "floating-point underflow",
      [FPE_FLTRES] = "inexact floating-point result",
      [FPE_FLTINV] = "invalid floating-point operation",
      [FPE_FLTSUB] = "subscript out of range"}},
    {SIGBUS,
     "SIGBUS",
     {[BUS_ADRALN] = "misaligned address",
      [BUS_ADRERR] = "nothing behind the address",
      [BUS_OBJERR] = "hardware error",
      [BUS_MCEERR_AR] = "memory error"}},
    {SIGTRAP, "SIGTRAP", {[TRAP_BRKPT] = "breakpoint", [TRAP_TRACE] = "single step"}},
    {SIGABRT, "SIGABRT", {NULL}},
    {SIGSEGV,
     "SIGSEGV",
     {[SEGV_MAPERR] = "address not mapped",
      [SEGV_ACCERR] = "access not permitted",
      [SEGV_PKUERR] = "denied by a protection key",
      [EARLIER_TAG_MISMATCH] = "memory tag mismatch in an earlier access",
      [TAG_MISMATCH] = "memory tag mismatch",
      [CONTROL_PROTECTION] = "shadow stack or branch target violation"}},
};

void text_add_crash_cause(struct text *text, const siginfo_t *info, uint64_t sp)
{
    const struct crash_signal *signal = crash_signals;
    while (signal->number != info->si_signo && signal < crash_signals + CRASH_SIGNALS - 1)
        signal++;
    text_add(text, signal->name);
    if (info->si_code <= SI_USER) {
        text_add(text, " (sent by process ");
        text_add_decimal(text, (uint64_t)info->si_pid, 0);
        text_add(text, ")");
        return;
    }
    /* Such as a general protection fault, for which the processor gives no address. */
    if (info->si_code == SI_KERNEL) {
        text_add(text, " (raised by the kernel, with no address)");
        return;
    }

    uint64_t address = (uintptr_t)info->si_addr;
    size_t code = (size_t)info->si_code;
    const char *cause = code < COUNT_OF(signal->causes) ? signal->causes[code] : NULL;
    bool is_segv = info->si_signo == SIGSEGV;
    if (is_segv && code <= SEGV_ACCERR &&
        range_holds(sp - OVERFLOW_REACH, sp + OVERFLOW_REACH, address))
        cause = "likely a stack overflow";
    if (cause) {
        text_add(text, " (");
        text_add(text, cause);
        text_add(text, ")");
    }
    if (is_segv && (code == EARLIER_TAG_MISMATCH || code == CONTROL_PROTECTION) && address == 0)
        return; /* The processor gave none. */
    text_add(text, " at 0x");
    text_add_hex(text, address, 0);
}
