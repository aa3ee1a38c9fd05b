/* From each port's user_regs_struct and its signal.c in the kernel. */
#include "restart.h"

#include "arch.h"

#include <elf.h>

static const struct call_restart restarts[] = {
    {EM_X86_64, .close_number = 3, .result_position = 10, .number_position = 15,
     .argument_columns = {PRESENT(5), PRESENT(4), PRESENT(1)}},
    {EM_386, .close_number = 6, .result_position = 6, .number_position = 11,
     .argument_columns = {PRESENT(3), PRESENT(1), PRESENT(2)}},
    {EM_AARCH64, .close_number = 57, .result_position = 0, .instruction_size = 4,
     .pc_position = 32},
    {EM_ARM, .close_number = 6, .result_position = 0, .instruction_size = 4, .pc_position = 15,
     .short_mode_bits = 0x20, .mode_position = 16},
    {EM_RISCV, .close_number = 57, .result_position = 10, .instruction_size = 4, .pc_position = 0},
    /* The entries are the vectors of scv and sc, and the flag is cr0's summary overflow. The kernel
     * adds a bit to the entry once it will no longer restart the call. */
    {EM_PPC64, .close_number = 6, .result_position = 3, .number_position = 0, .entry_position = 40,
     .negating_entry = 0x3000, .flagging_entry = 0xc00, .flags_position = 38,
     .error_flag = 0x10000000},
    {EM_S390, .close_number = 6, .result_position = 4, .number_note = NT_S390_SYSTEM_CALL},
};

const struct call_restart *arch_call_restart(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(restarts); i++) {
        if (restarts[i].machine == machine)
            return &restarts[i];
    }
    return NULL;
}
