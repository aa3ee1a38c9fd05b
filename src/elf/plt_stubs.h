/* Tells which GOT slot a PLT stub jumps through. Linkers do not agree on the order or the size of
 * stubs, so their instructions are read. */
#ifndef UNSPOOL_ELF_PLT_STUBS_H
#define UNSPOOL_ELF_PLT_STUBS_H

#include "base/reader.h"

/* Reads one stub at `address`, and returns the address of its slot, or 0 if no stub
 * starts there. `got` is what a 32-bit x86 caller keeps in a register. */
typedef uint64_t stub_reader(struct reader *in, uint64_t address, uint64_t got);

struct stub_format {
    uint16_t machine;
    uint8_t alignment;
    stub_reader *read;
};

/* Returns NULL if the machine's stubs are not read. */
const struct stub_format *stub_format_for(unsigned machine);

#endif
