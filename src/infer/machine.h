/* Runs instructions on symbols: each register holds an expression in what the registers and the
 * stack held when the run began. */
#ifndef UNSPOOL_INFER_MACHINE_H
#define UNSPOOL_INFER_MACHINE_H

#include "cfi/row.h"
#include "infer/path.h"

/* What a value is measured from. Lower numbers are the registers, as they were at the start. */
enum {
    BASE_ZERO = REGISTER_ZERO,
    BASE_UNKNOWN = REGISTER_OTHER,
    BASE_LOADED_SP,   /* The word at `loaded_sp`. */
    BASE_FIRST_FRESH, /* An sp that has been realigned, or lowered by an unknown amount. */
    BASE_LAST_FRESH = 127,
    VALUE_OFFSET_BITS = 24,
    MACHINE_STORES_LIMIT = 20
};

/* base + offset, or the word that was at that address at the start. */
struct value {
    signed offset : VALUE_OFFSET_BITS;
    unsigned base : 7;
    unsigned is_loaded : 1;
};

struct store {
    struct value address;
    struct value value;
};

struct machine {
    struct code *code;
    struct value registers[DECODED_REGISTERS];
    struct store stores[MACHINE_STORES_LIMIT]; /* Only those that a frame's rule could need. */
    struct value loaded_sp;                    /* Where the sp was restored from, if it was. */
    struct value call_sp;                      /* The sp at the last call. */
    uint64_t call_end;                         /* The address after that call. */
    uint64_t suspect_end; /* That of the last call whose sp was out of step with the next one's. */
    uint64_t popping_calls; /* A bit for each of the first calls: its callee pops a word. */
    uint64_t call_target;
    uint32_t inputs; /* The registers whose starting values were used, and not just saved. */
    unsigned calls;
    uint8_t stores_count;
    uint8_t fresh_count;
    bool has_released;      /* The last change to the sp gave stack back. */
    bool has_padded_call;   /* Padding follows a call, which may thus be the end of a function. */
    bool has_doubtful_call; /* If a call had not returned, the run would not have shown it. */
    bool has_gone_far;      /* It has jumped, it may be, to or from a cold part. */
    bool has_risen;         /* The sp has been above where it began. */
    bool has_sunk;          /* Or below. */
};

static inline struct value value_of(unsigned base)
{
    return (struct value){.base = base & BASE_LAST_FRESH};
}

static inline bool value_equals(struct value a, struct value b)
{
    return a.offset == b.offset && a.base == b.base && a.is_loaded == b.is_loaded;
}

/* Tells whether a value is `base` plus a constant. */
static inline bool value_is_from(struct value value, unsigned base)
{
    return value.base == base && !value.is_loaded;
}

struct value value_add(struct value value, int64_t amount);

static inline struct value machine_sp(const struct machine *machine)
{
    return machine->registers[machine->code->decoder->sp];
}

static inline bool has_balanced_sp(const struct machine *machine)
{
    struct value sp = machine_sp(machine);
    return value_is_from(sp, machine->code->decoder->sp) && sp.offset == 0;
}

/* Returns what a register holds, or REGISTER_ZERO or REGISTER_OTHER. */
struct value machine_read(const struct machine *machine, unsigned number);
struct value machine_load(const struct machine *machine, struct value address);

/* Forgets what is in some registers, or in all that a call may change. */
void machine_clobber(struct machine *machine, uint32_t registers);
void machine_clobber_scratch(struct machine *machine);

/* Runs the path that was found, and leaves its last instruction in the code's `last`. Only an exit
 * is run itself. Given the row `at_start`, the run goes on as if it had begun at the function's
 * entry. Returns false if the code cannot be read again. */
bool machine_run(struct machine *machine, struct code *code, const struct path *path,
                 const struct cfi_row *at_start);

#endif
