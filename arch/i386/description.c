/* i386, from the System V psABI (table 2.14) and the kernel's sigframe and user_regs. */
#include "arch.h"
#include "decoder.h"
#include "x86/call.h"

#include <elf.h>

enum {
    EBX = SLOT_FIRST_SAVED,
    ESI,
    EDI,
    EAX,
    ECX,
    EDX,
};

static const uint8_t slots[] = {
    PRESENT(EAX),     PRESENT(ECX), PRESENT(EDX), PRESENT(EBX),     PRESENT(SLOT_SP),
    PRESENT(SLOT_FP), PRESENT(ESI), PRESENT(EDI), PRESENT(SLOT_PC),
};

/* clang-format off */
static const char register_names[][REGISTER_NAME_SIZE] = {
    "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags",
    [11] = "st0", "st1", "st2", "st3", "st4", "st5", "st6", "st7",
    [21] = "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
    "mm0", "mm1", "mm2", "mm3", "mm4", "mm5", "mm6", "mm7",
    "fcw", "fsw", "mxcsr", "es", "cs", "ss", "ds", "fs", "gs",
    [48] = "tr", "ldtr",
    [93] = "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
};

#define MCONTEXT 20
#define GREG(index) PRESENT(MCONTEXT + 4 * (index))
static const struct register_layout signal_context = {
    .size = MCONTEXT + 4 * 15,
    .offsets = {
        [EDI] = GREG(4), [ESI] = GREG(5), [SLOT_FP] = GREG(6), [SLOT_SP] = GREG(7),
        [EBX] = GREG(8), [EDX] = GREG(9), [ECX] = GREG(10), [EAX] = GREG(11),
        [SLOT_PC] = GREG(14),
    },
};

#define USER(index) PRESENT(4 * (index))
static const struct register_layout thread_registers = {
    .size = 4 * 16,
    .offsets = {
        [EBX] = USER(0), [ECX] = USER(1), [EDX] = USER(2), [ESI] = USER(3),
        [EDI] = USER(4), [SLOT_FP] = USER(5), [EAX] = USER(6),
        [SLOT_PC] = USER(12), [SLOT_SP] = USER(15),
    },
};

/* With SA_SIGINFO: mov $__NR_rt_sigreturn, %eax; int $0x80. */
#define RT_SIGRETURN {0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7
/* Without: pop %eax; mov $__NR_sigreturn, %eax; int $0x80. */
#define SIGRETURN {0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8
/* clang-format on */

/* The first kind of frame has the handler's three arguments and a siginfo_t before its context. The
 * second has one argument, which the trampoline pops, and then a bare mcontext_t. */
static const struct trampoline trampolines[] = {
    {RT_SIGRETURN, .position = 0, .context_offset = 12 + 128},
    {RT_SIGRETURN, .position = 5, .context_offset = 12 + 128},
    {SIGRETURN, .position = 0, .context_offset = 4 - MCONTEXT},
    {SIGRETURN, .position = 1, .context_offset = -MCONTEXT},
    {SIGRETURN, .position = 6, .context_offset = -MCONTEXT},
};

static const struct frame_record frame_record = {
    .slot = SLOT_FP, .previous = 0, .return_address = 1, .cfa = 2, .cfa_is_exact = true};

const struct arch arch_i386 = {
    .name = "i386",
    .machine = EM_386,
    .word_size = 4,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(EBX, 3),
    .call_pushes = 4,
    .return_column = 8,
    .return_address_mask = UINT32_MAX,
    .signal_context = &signal_context,
    .suspended_context = &signal_context,
    .thread_registers = &thread_registers,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = &frame_record,
    .frame_records_count = 1,
    .decoder = &decoder_i386,
    .follows_call = x86_follows_call,
    .lacks_frame = x86_lacks_frame,
};
