/* A source of rules: whatever can say how to step the code at an address.
 *
 * Sources are asked in the order of the list in space/lookup.c, and only on a miss in the cache.
 * They know nothing of address spaces. All that they do must be async-signal-safe. */
#ifndef UNSPOOL_CFI_RULE_SOURCE_H
#define UNSPOOL_CFI_RULE_SOURCE_H

#include "cfi/expression.h"
#include "cfi/row.h"
#include "cfi/summary.h"
#include "elf/layout.h"

struct rule_source;

/* The question. Whoever asks embeds it, and provides the services. */
struct rule_query {
    uint64_t address;
    const struct arch *arch;
    const struct source *memory;        /* The target's, by address. Reading it never faults. */
    const struct module_layout *layout; /* Of the module at `address`, or NULL if there is none. */
    bool is_local;                      /* The module is in this process. */
    /* It cannot go before the query ends, so it may be read through source_own_memory. A query
     * that opens tables ends only with the module. */
    bool is_lasting;
    /* Until the query ends it may be read so as a last resort, since a live frame is in it. */
    bool is_in_place;
    struct eh_frame_summary *summary;
    const struct rule_services *services;
};

/* Each returns 0 or a negative unspool_error, and needs the query to have a module. */
struct rule_services {
    /* Gives what the source's `open` made of the module, and calls that the first time. It may
     * change the query's `layout`. */
    int (*open_tables)(struct rule_query *query, const struct rule_source *source,
                       const void **tables);
    /* Gives the module's file, which has been checked to be the one that was loaded. */
    int (*open_file)(struct rule_query *query, const struct elf **file);
    /* Gives a .debug_frame that is compressed, or in a separate debug file. */
    int (*open_debug_frame)(struct rule_query *query, struct region *bytes);
};

/* Where a source's rows are true. */
enum rule_precision {
    RULES_EXACT,    /* At every instruction. */
    RULES_AT_CALLS, /* In a function's body, but perhaps not in its prologue or epilogues. */
};

/* The answer. */
struct rule_entry {
    /* A source without FDEs leaves this zeroed, but for the function's `start` and `end` and, if it
     * has them, its `lsda` and `cie.personality`. */
    struct cfi_fde *fde;
    const void *tables;  /* For the source's own use. */
    bool switches_stack; /* The caller may be on another stack, so a step needs `cross`. */
};

/* A thread's frame in a function that may have switched stacks. */
struct switched_frame {
    /* Reads its registers and any stack. Its `bias` turns the query's addresses into the thread's.
     */
    struct cfi_machine machine;
    const struct source *memory; /* The thread's, which the query's need not be. */
    bool is_late; /* The thread has run on since its registers and stack were copied. */
};

struct rule_source {
    enum rule_precision precision;

    /* Learns what is worth keeping of a module, in `tables_size` zeroed bytes and the arena. Only
     * an error that may pass is returned: what is missing or damaged is kept as empty tables.
     * Several threads may do this at once, and one result wins. NULL if the source keeps nothing.
     */
    int (*open)(struct rule_query *query, void *tables, struct arena *arena);
    size_t tables_size;

    /* Finds the entry that covers the address. Returns 0, UNSPOOL_ERROR_NO_UNWIND_DATA to pass the
     * question on, or another negative unspool_error. A source with `open` is asked only of
     * addresses in a module. */
    int (*find)(struct rule_query *query, struct rule_entry *entry);

    /* Computes the row from what `find` found, as cfi_find_row does. */
    int (*row)(const struct rule_query *query, const struct rule_entry *entry, bool tracked_only,
               struct cfi_row *row);

    /* For an entry that switches stacks, computes the row that holds for one thread's frame.
     * Returns false if it finds no caller. */
    bool (*cross)(const struct rule_query *query, const struct rule_entry *entry,
                  const struct switched_frame *frame, struct cfi_row *row);
};

/* The `row` of every source whose entries are FDEs. */
int rule_row_from_fde(const struct rule_query *query, const struct rule_entry *entry,
                      bool tracked_only, struct cfi_row *row);

/* A module's loaded bytes, by the target's addresses, from its file. */
struct file_bytes {
    struct source bytes;
    const struct elf *elf; /* NULL if the bytes come from memory instead. */
    uint64_t bias;
};

/* Returns the safest source of a module's loaded bytes for tables to keep, which may be `room`. */
const struct source *rule_choose_bytes(struct rule_query *query, struct file_bytes *room);

#endif
