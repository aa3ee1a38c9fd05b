/* The relocations that assemblers leave in the unwind tables and DWARF of an object file. */
#ifndef UNSPOOL_ARCH_RELOCATION_H
#define UNSPOOL_ARCH_RELOCATION_H

#include <stdint.h>

/* What becomes of the field, given the symbol's value plus the addend. */
enum relocation_effect {
    RELOCATE_SET,
    RELOCATE_FROM_HERE,
    RELOCATE_ADD,
    RELOCATE_SUBTRACT
};

struct relocation {
    uint16_t machine;
    uint16_t type;
    uint8_t bits;
    uint8_t effect;
};

/* Returns NULL for a type that neither of those uses. */
const struct relocation *arch_relocation(unsigned machine, uint64_t type);

#endif
