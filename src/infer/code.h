/* Reads and decodes a target's instructions, up to a fixed amount of work. */
#ifndef UNSPOOL_INFER_CODE_H
#define UNSPOOL_INFER_CODE_H

#include "arch.h"
#include "base/source.h"
#include "decoder.h"

enum {
    PAGE_GRANULE = 4096, /* No target has smaller pages. */
    CODE_BUFFER_SIZE = 160,
    /* The work for one search, in instructions decoded. A read of memory counts as several. */
    CODE_WORK_LIMIT = 1 << 16,
    PROLOGUE_DISTANCE_LIMIT = 1 << 15, /* In bytes. */
    CODE_READ_COST = 32,
    /* For a brief request, in a module and in generated code. */
    CODE_BRIEF_WORK = 2048,
    CODE_STUB_WORK = CODE_READ_COST + 40
};

struct code {
    const struct arch *arch;
    const struct decoder *decoder;
    const struct source *memory; /* By address. */
    uint64_t start;              /* Nothing outside these two is read. */
    uint64_t end;
    int work_left;
    uint16_t buffered_size;
    uint16_t hole_size;
    uint64_t buffered;
    uint64_t hole; /* The rest of the page in which a read last failed, which is not tried again. */
    struct instruction last; /* Searches and runs decode into this, which spares their stack. */
    uint8_t buffer[CODE_BUFFER_SIZE + DECODER_WINDOW];
};

/* Decodes the instruction at `address`, which has the bits that choose an instruction set. Returns
 * false if it is unknown or unreadable, or if the work has run out. */
bool code_decode(struct code *code, uint64_t address, struct instruction *instruction);

/* Decodes the call that returns to `end`, if there is one. */
bool code_decode_call(struct code *code, uint64_t end, struct instruction *call);

/* Returns `address` with the bits of the instruction set that the code there seems to be in. */
uint64_t code_add_mode(struct code *code, uint64_t address);

#endif
