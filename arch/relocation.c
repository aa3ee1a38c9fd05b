/* The data relocations of each psABI. They are apart from the descriptions since no walk needs
 * them. */
#include "relocation.h"

#include "arch.h"

#include <elf.h>

/* Not every C library's <elf.h> has these. */
enum {
    RISCV_SUB6 = 52,
    RISCV_SET6,
    RISCV_SET8,
    RISCV_SET16,
    RISCV_SET32,
    RISCV_32_PCREL
};

static const struct relocation relocations[] = {
    {EM_X86_64, R_X86_64_64, 64, RELOCATE_SET},
    {EM_X86_64, R_X86_64_32, 32, RELOCATE_SET},
    {EM_X86_64, R_X86_64_PC64, 64, RELOCATE_FROM_HERE},
    {EM_X86_64, R_X86_64_PC32, 32, RELOCATE_FROM_HERE},
    {EM_386, R_386_32, 32, RELOCATE_SET},
    {EM_386, R_386_PC32, 32, RELOCATE_FROM_HERE},
    {EM_AARCH64, R_AARCH64_ABS64, 64, RELOCATE_SET},
    {EM_AARCH64, R_AARCH64_ABS32, 32, RELOCATE_SET},
    {EM_AARCH64, R_AARCH64_PREL64, 64, RELOCATE_FROM_HERE},
    {EM_AARCH64, R_AARCH64_PREL32, 32, RELOCATE_FROM_HERE},
    {EM_ARM, R_ARM_ABS32, 32, RELOCATE_SET},
    {EM_ARM, R_ARM_REL32, 32, RELOCATE_FROM_HERE},
    {EM_PPC64, R_PPC64_ADDR64, 64, RELOCATE_SET},
    {EM_PPC64, R_PPC64_ADDR32, 32, RELOCATE_SET},
    {EM_PPC64, R_PPC64_REL64, 64, RELOCATE_FROM_HERE},
    {EM_PPC64, R_PPC64_REL32, 32, RELOCATE_FROM_HERE},
    {EM_S390, R_390_64, 64, RELOCATE_SET},
    {EM_S390, R_390_32, 32, RELOCATE_SET},
    {EM_S390, R_390_PC64, 64, RELOCATE_FROM_HERE},
    {EM_S390, R_390_PC32, 32, RELOCATE_FROM_HERE},
    /* The linker may shorten RISC-V code, so even the lengths and advances are left to it. */
    {EM_RISCV, R_RISCV_64, 64, RELOCATE_SET},
    {EM_RISCV, R_RISCV_32, 32, RELOCATE_SET},
    {EM_RISCV, RISCV_32_PCREL, 32, RELOCATE_FROM_HERE},
    {EM_RISCV, RISCV_SET6, 6, RELOCATE_SET},
    {EM_RISCV, RISCV_SET8, 8, RELOCATE_SET},
    {EM_RISCV, RISCV_SET16, 16, RELOCATE_SET},
    {EM_RISCV, RISCV_SET32, 32, RELOCATE_SET},
    {EM_RISCV, R_RISCV_ADD8, 8, RELOCATE_ADD},
    {EM_RISCV, R_RISCV_ADD16, 16, RELOCATE_ADD},
    {EM_RISCV, R_RISCV_ADD32, 32, RELOCATE_ADD},
    {EM_RISCV, R_RISCV_ADD64, 64, RELOCATE_ADD},
    {EM_RISCV, RISCV_SUB6, 6, RELOCATE_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB8, 8, RELOCATE_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB16, 16, RELOCATE_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB32, 32, RELOCATE_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB64, 64, RELOCATE_SUBTRACT},
};

const struct relocation *arch_relocation(unsigned machine, uint64_t type)
{
    for (size_t i = 0; i < COUNT_OF(relocations); i++)
        if (relocations[i].machine == machine && relocations[i].type == type)
            return &relocations[i];
    return NULL;
}
