/* Finds a description by its machine number. Only this object names them all, so a static program
 * that walks its own stack links its host's alone. */
#include "arch.h"

#include "unspool/arch.h"

const struct arch *arch_for_machine(unsigned machine)
{
    static const struct arch *const all[] = {
        &arch_x86_64, &arch_i386, &arch_aarch64, &arch_arm, &arch_riscv64,
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i]->machine == machine)
            return all[i];
    }
    return NULL;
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
