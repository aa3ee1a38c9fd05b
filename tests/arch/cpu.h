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

#elif defined(__powerpc64__)
#define SAVED_INTEGERS(X) \
    X(r14, 14) X(r15, 15) X(r16, 16) X(r17, 17) X(r18, 18) X(r19, 19) X(r20, 20) X(r21, 21) \
    X(r22, 22) X(r23, 23) X(r24, 24) X(r25, 25) X(r26, 26) X(r27, 27) X(r28, 28) X(r29, 29) \
    X(r30, 30)
#define SAVED_FLOATS(X) \
    X(fr14, 46) X(fr15, 47) X(fr24, 56) X(fr25, 57) X(fr26, 58) X(fr27, 59) X(fr30, 62) X(fr31, 63)
#define FLOAT_CONSTRAINT "d"
#define FIRST_REGISTER 0
#define LAST_REGISTER 31
#define IS_TRACKED(number) (0xffffd81b >> (number) & 1)
#define LINKAGE_SIZE 32
#define CONTEXT_PC(context) (context).gp_regs[32]
#define CONTEXT_LINK(context) (context).gp_regs[36]
#define CONTEXT_REGISTER(context, number) (context).gp_regs[number]
#define CONTEXT_SP(context) (context).gp_regs[1]

#elif defined(__s390x__)
#define SAVED_INTEGERS(X) \
    X(r6, 6) X(r7, 7) X(r8, 8) X(r9, 9) X(r10, 10) X(r11, 11) X(r12, 12) X(r13, 13)
#define SAVED_FLOATS(X) \
    X(f8, 24) X(f9, 28) X(f10, 25) X(f11, 29) X(f12, 26) X(f13, 30) X(f14, 27) X(f15, 31)
#define FLOAT_CONSTRAINT "f"
#define FIRST_REGISTER 0
#define LAST_REGISTER 15
#define LINKAGE_SIZE 160
#define CFA_BIAS 160
#define CONTEXT_PC(context) (context).psw.addr
#define CONTEXT_REGISTER(context, number) (context).gregs[number]
#define CONTEXT_SP(context) (context).gregs[15]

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

/* What a callee may use above its caller's stack pointer, and how far above that the CFA is. */
#ifndef LINKAGE_SIZE
#define LINKAGE_SIZE 0
#endif
#ifndef CFA_BIAS
#define CFA_BIAS 0
#endif
#ifndef IS_TRACKED
#define IS_TRACKED(number) true
#endif

#endif
