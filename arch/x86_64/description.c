/* x86-64, from the System V psABI (figure 3.36) and the kernel's sigcontext and user_regs. */
#include "arch.h"
#include "decoder.h"
#include "x86/call.h"

#include <elf.h>

enum {
    RBX = SLOT_FIRST_SAVED,
    R12,
    R13,
    R14,
    R15,
    RAX,
    RDX,
    RCX,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
};

static const uint8_t slots[] = {
    PRESENT(RAX),     PRESENT(RDX),     PRESENT(RCX), PRESENT(RBX), PRESENT(RSI),     PRESENT(RDI),
    PRESENT(SLOT_FP), PRESENT(SLOT_SP), PRESENT(R8),  PRESENT(R9),  PRESENT(R10),     PRESENT(R11),
    PRESENT(R12),     PRESENT(R13),     PRESENT(R14), PRESENT(R15), PRESENT(SLOT_PC),
};

/* clang-format off */
static const char register_names[][REGISTER_NAME_SIZE] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
    "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
    "st0", "st1", "st2", "st3", "st4", "st5", "st6", "st7",
    "mm0", "mm1", "mm2", "mm3", "mm4", "mm5", "mm6", "mm7",
    "rflags", "es", "cs", "ss", "ds", "fs", "gs",
    [58] = "fs.base", "gs.base",
    [62] = "tr", "ldtr", "mxcsr", "fcw", "fsw",
    "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
    "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31",
    [118] = "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
};

#define GREG(index) PRESENT(40 + 8 * (index))
static const struct register_layout signal_context = {
    .size = 40 + 8 * 17,
    .offsets = {
        [R8] = GREG(0), [R9] = GREG(1), [R10] = GREG(2), [R11] = GREG(3),
        [R12] = GREG(4), [R13] = GREG(5), [R14] = GREG(6), [R15] = GREG(7),
        [RDI] = GREG(8), [RSI] = GREG(9), [SLOT_FP] = GREG(10), [RBX] = GREG(11),
        [RDX] = GREG(12), [RAX] = GREG(13), [RCX] = GREG(14),
        [SLOT_SP] = GREG(15), [SLOT_PC] = GREG(16),
    },
};

#define USER(index) PRESENT(8 * (index))
static const struct register_layout thread_registers = {
    .size = 8 * 20,
    .offsets = {
        [R15] = USER(0), [R14] = USER(1), [R13] = USER(2), [R12] = USER(3),
        [SLOT_FP] = USER(4), [RBX] = USER(5), [R11] = USER(6), [R10] = USER(7),
        [R9] = USER(8), [R8] = USER(9), [RAX] = USER(10), [RCX] = USER(11),
        [RDX] = USER(12), [RSI] = USER(13), [RDI] = USER(14),
        [SLOT_PC] = USER(16), [SLOT_SP] = USER(19),
    },
};

/* mov $__NR_rt_sigreturn, %rax; syscall. Go and some assemblers load %eax instead. */
#define SIGRETURN {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 9
#define SHORT_SIGRETURN {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, 7
/* clang-format on */

static const struct trampoline trampolines[] = {
    {SIGRETURN, .position = 0},
    {SIGRETURN, .position = 7},
    {SHORT_SIGRETURN, .position = 0},
    {SHORT_SIGRETURN, .position = 5},
};

static const struct frame_record frame_record = {
    .slot = SLOT_FP, .previous = 0, .return_address = 1, .cfa = 2, .cfa_is_exact = true};

const struct arch arch_x86_64 = {
    .name = "x86-64",
    .machine = EM_X86_64,
    .word_size = 8,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(RBX, 5),
    .call_pushes = 8,
    .return_column = 16,
    .red_zone = 128,
    .return_address_mask = UINT64_MAX,
    .signal_context = &signal_context,
    .suspended_context = &signal_context,
    .thread_registers = &thread_registers,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = &frame_record,
    .frame_records_count = 1,
    .decoder = &decoder_x86_64,
    .follows_call = x86_follows_call,
    .lacks_frame = x86_lacks_frame,
};
