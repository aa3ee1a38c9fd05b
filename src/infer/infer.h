/* Infers the row at an address from the instructions around it. doc/inference.md has the method. */
#ifndef UNSPOOL_INFER_INFER_H
#define UNSPOOL_INFER_INFER_H

#include "base/source.h"
#include "cfi/row.h"

enum {
    INFERRED_RULES_LIMIT = 20 /* Room for any inferred row. */
};

struct infer_request {
    const struct arch *arch;
    const struct source *memory;
    uint64_t code_start; /* Nothing outside these two is read. */
    uint64_t code_end;
    uint64_t pc;             /* Without the bits that choose an instruction set. */
    uint64_t module_entry;   /* Where the module starts a process, or 0. */
    uint64_t function_start; /* Or 0, if no table tells. */
    /* Unless 0, a guess at the return address. If a direct call is before it, only a path from that
     * call's target is read. */
    uint64_t guessed_return;
    uint8_t mode;       /* The bits that choose an instruction set. */
    bool knows_mode;    /* If not, they are guessed. */
    bool is_from_start; /* Only a path from the start is read, or else from the nearest prologue. */
    bool avoids_fp;     /* With that, the row needs no register but the sp. */
    bool is_generated;  /* It may not be laid out as a compiler's code, so is only read forward. */
    bool is_brief;      /* A frame record is at hand, so only a nearby exit is worth finding. */
    bool is_return;     /* A call has yet to return to the pc, and may never. */
};

enum inferred {
    INFERRED_NOTHING,
    INFERRED_RECORD, /* There is no row, but the frame pointer points to the function's record. */
    INFERRED_GUESS,  /* Nothing shows that the function has a frame. */
    INFERRED_LIKELY
};

/* Fills a row whose `rules` and `capacity` are set. It says nothing of floating-point registers.
 * The work is bounded. Async-signal-safe if
 * the memory is. */
enum inferred infer_row(const struct infer_request *request, struct cfi_row *row);

#endif
