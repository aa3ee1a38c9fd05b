/* The table that Go's linker writes for its runtime, .gopclntab, in the formats of Go 1.18 and
 * 1.20. The field names in comments are those of the runtime's symtab.go. */
#ifndef UNSPOOL_GO_TABLE_H
#define UNSPOOL_GO_TABLE_H

#include "elf/elf.h"

/* Addresses are the file's own. A zeroed table is an empty one. */
struct go_table {
    uint64_t text; /* Where the offsets of functions start. */
    uint32_t function_count;
    uint8_t quantum; /* Every instruction's size is a multiple of this. */
    bool is_before_1_20;
    struct region names;         /* funcnametab */
    struct region unit_files;    /* cutab */
    struct region file_names;    /* filetab */
    struct region values;        /* pctab */
    struct region functions;     /* pclntable: a sorted index, and then the records. */
    struct region function_data; /* From gofunc to the end of its segment. */
};

enum {
    GO_FLAG_TOP_FRAME = 1 << 0, /* The runtime's own tracebacks end here. */
    GO_FLAG_WRITES_SP = 1 << 1, /* The frame's size does not tell where the caller is. */
};

struct go_function {
    const struct go_table *table;
    uint64_t start;
    uint64_t end;
    const char *name;
    uint8_t flags;
    /* Offsets in `values`, or 0. */
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t inlined_indexes;
    uint32_t first_file;    /* An index in `unit_files`. */
    uint32_t inlined_calls; /* An offset in `function_data`. */
};

/* A value that holds for a range of a function's code. */
struct go_value {
    int32_t value;
    uint64_t start;
    uint64_t end;
    uint64_t first_change; /* Where the function's first range ends. */
};

/* Finds the table of a file or, with a `bias` that is not NULL, of an image that is loaded with
 * that bias. It lasts as long as the ELF's source and the arena do. Returns 0,
 * UNSPOOL_ERROR_NOT_FOUND or UNSPOOL_ERROR_NO_MEMORY. Async-signal-safe, as is all of this folder.
 */
int go_table_open(struct go_table *table, const struct elf *elf, const uint64_t *bias,
                  struct arena *arena);

/* Returns false if no function holds `address`. */
bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *function);

/* Looks in the function's table of values at `offset`. Returns false if it does not cover
 * `address`, as in the padding after the last instruction. */
bool go_find_value(const struct go_function *function, uint32_t offset, uint64_t address,
                   struct go_value *value);

/* Returns the function name at `offset` in `names`, or NULL if none starts there. */
const char *go_name_at(const struct go_table *table, uint32_t offset);

#endif
