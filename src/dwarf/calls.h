/* The functions of a unit, and the calls that are inlined in each. */
#ifndef UNSPOOL_DWARF_CALLS_H
#define UNSPOOL_DWARF_CALLS_H

#include "debugfile/name_source.h"
#include "dwarf/unit.h"

/* A function's own body, or one inlined call in it. */
struct call {
    uint64_t die;
    uint32_t to_caller; /* How many calls back it lies in the function's array; 0 in the body. */
    uint32_t depth;     /* Of the DIE, below the function's. */
    uint32_t file;      /* This and the next three say where the caller makes the call. */
    uint32_t line;
    uint32_t column;
    uint32_t discriminator;

    /* The names are kept here once they have been found. */
    const char *function;
    const char *linkage_name;
    enum symbol_role symbol_role;
};

/* Returns the innermost call at `address`, or NULL. */
struct call *call_find(struct unit *unit, uint64_t address);

/* Returns the call that `call` is inlined in, or NULL. */
static inline struct call *call_caller(struct call *call)
{
    return call->to_caller ? call - call->to_caller : NULL;
}

#endif
