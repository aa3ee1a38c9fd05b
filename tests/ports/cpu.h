/* Each CPU's registers, from its psABI and the C library's own ucontext_t, to hold arch/ to. */
#ifndef UNSPOOL_TESTS_PORTS_CPU_H
#define UNSPOOL_TESTS_PORTS_CPU_H

#include <stdint.h>
#include <ucontext.h>

/* SAVED_INTEGERS and SAVED_FLOATS apply X to the name and DWARF number of each callee-saved
 * register, less any that a compiler may keep for itself. CONTEXT_REGISTER gives the integer
 * register with a DWARF number from FIRST_REGISTER to LAST_REGISTER in an mcontext_t. */
/* clang-format off */
#if defined(__x86_64__)
#define SAVED_INTEGERS(X) X(rbx, 3) X(rbp, 6) X(r12, 12) X(r13, 13) X(r14, 14) X(r15, 15)
#define SAVED_FLOATS(X)
#define FLOAT_CONSTRAINT "x"
#define FIRST_REGISTER 0
#define LAST_REGISTER 15
#define CONTEXT_PC(context) (context).gregs[REG_RIP]
#define CONTEXT_REGISTER(context, number) (context).gregs[(int[]){ \
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, \
    REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15}[number]]
#define CONTEXT_SP(context) (context).gregs[REG_RSP]

#elif defined(__i386__)
#define SAVED_INTEGERS(X) X(ebx, 3) X(ebp, 5) X(esi, 6) X(edi, 7)
#define SAVED_FLOATS(X)
#define FLOAT_CONSTRAINT "f"
#define FIRST_REGISTER 0
#define LAST_REGISTER 7
#define CONTEXT_PC(context) (context).gregs[REG_EIP]
#define CONTEXT_REGISTER(context, number) (context).gregs[(int[]){ \
    REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP, REG_EBP, REG_ESI, REG_EDI}[number]]
#define CONTEXT_SP(context) (context).gregs[REG_ESP]

#elif defined(__aarch64__)
#define SAVED_INTEGERS(X) \
    X(x19, 19) X(x20, 20) X(x21, 21) X(x22, 22) X(x23, 23) \
    X(x24, 24) X(x25, 25) X(x26, 26) X(x27, 27) X(x28, 28)
#define SAVED_FLOATS(X) \
    X(d8, 72) X(d9, 73) X(d10, 74) X(d11, 75) X(d12, 76) X(d13, 77) X(d14, 78) X(d15, 79)
#define FLOAT_CONSTRAINT "w"
#define FIRST_REGISTER 0
#define LAST_REGISTER 31
#define CONTEXT_PC(context) (context).pc
#define CONTEXT_REGISTER(context, number) ((number) < 31 ? (context).regs[number] : (context).sp)
#define CONTEXT_SP(context) (context).sp

#elif defined(__riscv)
#define SAVED_INTEGERS(X) \
    X(s0, 8) X(s1, 9) X(s2, 18) X(s3, 19) X(s4, 20) X(s5, 21) \
    X(s6, 22) X(s7, 23) X(s8, 24) X(s9, 25) X(s10, 26) X(s11, 27)
#define SAVED_FLOATS(X) \
    X(fs0, 40) X(fs1, 41) X(fs2, 50) X(fs3, 51) X(fs4, 52) X(fs5, 53) \
    X(fs6, 54) X(fs7, 55) X(fs8, 56) X(fs9, 57) X(fs10, 58) X(fs11, 59)
#define FLOAT_CONSTRAINT "f"
#define FIRST_REGISTER 1
#define LAST_REGISTER 31
#define CONTEXT_PC(context) (context).__gregs[REG_PC]
#define CONTEXT_REGISTER(context, number) (context).__gregs[number]
#define CONTEXT_SP(context) (context).__gregs[REG_SP]

#elif defined(__arm__)
#define SAVED_INTEGERS(X) \
    X(r4, 4) X(r5, 5) X(r6, 6) X(r7, 7) X(r8, 8) X(r9, 9) X(r10, 10) X(r11, 11)
#define SAVED_FLOATS(X) \
    X(d8, 264) X(d9, 265) X(d10, 266) X(d11, 267) X(d12, 268) X(d13, 269) X(d14, 270) X(d15, 271)
#define FLOAT_CONSTRAINT "w"
#define FIRST_REGISTER 0
#define LAST_REGISTER 14
#define CONTEXT_PC(context) (context).arm_pc
#define CONTEXT_REGISTER(context, number) \
    ((const unsigned long *)&(context))[offsetof(mcontext_t, arm_r0) / sizeof(long) + (number)]
#define CONTEXT_SP(context) (context).arm_sp
#endif
/* clang-format on */

#endif
