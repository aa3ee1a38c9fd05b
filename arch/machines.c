/* Finds a description by its machine number. Only this object names them all, so a static program
 * that walks its own stack links its host's alone. */
#include "arch.h"

#include "unspool/arch.h"

const struct arch *arch_for_machine(unsigned machine)
{
    switch (machine) {
    case UNSPOOL_ARCH_X86_64:
        return &arch_x86_64;
    case UNSPOOL_ARCH_I386:
        return &arch_i386;
    case UNSPOOL_ARCH_AARCH64:
        return &arch_aarch64;
    case UNSPOOL_ARCH_ARM:
        return &arch_arm;
    case UNSPOOL_ARCH_RISCV64:
        return &arch_riscv64;
    case UNSPOOL_ARCH_PPC64LE:
        return &arch_ppc64le;
    case UNSPOOL_ARCH_S390X:
        return &arch_s390x;
    default:
        return NULL;
    }
}

const char *unspool_arch_name(unspool_arch arch)
{
    const struct arch *description = arch_for_machine(arch);
    return description ? description->name : NULL;
}

const char *unspool_register_name(unspool_arch arch, int number)
{
    const struct arch *description = arch_for_machine(arch);
    if (!description || number < 0 || number >= description->register_names_count)
        return NULL;
    const char *name = description->register_names[number];
    return name[0] ? name : NULL;
}
