/* Machine code for the tests to copy, as a JIT would emit it. It has no CFI.
 *
 * Each template is a function (callee, argument, root). It pushes a frame record, or
 * saves its return address in the caller's frame where the ABI has a back chain. It reserves `size`
 * bytes and calls callee(argument). If it `keeps`, it holds `root` in a callee-saved register across
 * the call and then returns it. generate.c describes the steps between the labels. */

#if defined(__x86_64__)
.macro body size, keeps
    push %rbp
1:  mov %rsp, %rbp
2:  sub $\size, %rsp
3:  mov %rbx, 8(%rsp)
4:
.if \keeps
    mov %rdx, %rbx
.endif
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
5:  mov %rbx, %rax
6:  mov 8(%rsp), %rbx
7:  add $\size, %rsp
8:  pop %rbp
9:  ret
.endm
#define EXTRA 0

#elif defined(__i386__)
.macro body size, keeps
    push %ebp
1:  mov %esp, %ebp
2:  sub $\size, %esp
3:  mov %ebx, 8(%esp)
4:
.if \keeps
    mov 16(%ebp), %ebx
.endif
    mov 12(%ebp), %eax
    mov %eax, (%esp)
    call *8(%ebp)
5:  mov %ebx, %eax
6:  mov 8(%esp), %ebx
7:  add $\size, %esp
8:  pop %ebp
9:  ret
.endm
#define EXTRA 8

#elif defined(__aarch64__)
.macro body size, keeps
    stp x29, x30, [sp, #-16]!
1:  mov x29, sp
2:  sub sp, sp, #\size
3:  str x19, [sp, #8]
4:
.if \keeps
    mov x19, x2
.endif
    mov x9, x0
    mov x0, x1
    blr x9
5:  mov x0, x19
6:  ldr x19, [sp, #8]
7:  add sp, sp, #\size
8:  ldp x29, x30, [sp], #16
9:  ret
.endm
#define EXTRA 0

#elif defined(__riscv)
    .option norelax
.macro body size, keeps
    addi sp, sp, -16
    sd s0, 0(sp)
    sd ra, 8(sp)
1:  addi s0, sp, 16
2:  addi sp, sp, -\size
3:  sd s1, 8(sp)
4:
.if \keeps
    mv s1, a2
.endif
    mv t1, a0
    mv a0, a1
    jalr t1
5:  mv a0, s1
6:  ld s1, 8(sp)
7:  addi sp, sp, \size
8:  ld s0, 0(sp)
    ld ra, 8(sp)
    addi sp, sp, 16
9:  ret
.endm
#define EXTRA 0

#elif defined(__powerpc64__)
.macro body size, keeps
    mflr 0
    std 0, 16(1)
1:
2:  stdu 1, -\size(1)
3:  std 14, 40(1)
4:
.if \keeps
    mr 14, 5
.endif
    mr 12, 3
    mtctr 3
    mr 3, 4
    bctrl
5:  mr 3, 14
6:  ld 14, 40(1)
7:  addi 1, 1, \size
8:  ld 0, 16(1)
    mtlr 0
9:  blr
.endm
#define EXTRA 32

#elif defined(__s390x__)
/* The root's register is also the one in which an exception arrives. */
.macro body size, keeps
    stg %r14, 112(%r15)
1:  lgr %r1, %r15
2:  aghi %r15, -\size
3:  stg %r1, 0(%r15)
    stg %r6, 168(%r15)
4:
.if \keeps
    lgr %r6, %r4
.endif
    la %r1, 0(%r2)
    lgr %r2, %r3
    basr %r14, %r1
5:
6:  lgr %r2, %r6
    lg %r6, 168(%r15)
7:  aghi %r15, \size
8:  lg %r14, 112(%r15)
9:  br %r14
.endm
#define EXTRA 160

#elif defined(__arm__)
    .arm
.macro body size, keeps
    push {fp, lr}
1:  add fp, sp, #4
2:  sub sp, sp, #\size
3:  str r4, [sp, #8]
4:
.if \keeps
    mov r4, r2
.endif
    mov r3, r0
    mov r0, r1
    blx r3
5:  mov r0, r4
6:  ldr r4, [sp, #8]
7:  add sp, sp, #\size
8:  pop {fp, lr}
9:  bx lr
.endm
#define EXTRA 0
#endif

/* A struct pattern, in generate.c. */
.macro template size, keeps
    .balign 128
    .4byte \size, 1f - 0f, 2f - 0f, 3f - 0f, 4f - 0f, 5f - 0f, 6f - 0f, 7f - 0f, 8f - 0f, 9f - 0f
    .4byte 10f - 0f
    .balign 64
0:  body \size, \keeps
10:
.endm

    .section .rodata
    .balign 128
    .globl templates
templates:
    template (16+EXTRA), 1
    template (80+EXTRA), 1
    template (48+EXTRA), 0
    .balign 128

    .section .note.GNU-stack, "", %progbits
