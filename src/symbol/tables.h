/* The symbol tables that can name a module's functions, each indexed when the ones before it first
 * fail to, and the module's debug file. Lock-free and async-signal-safe: threads that race each
 * build their own, and all but one throw theirs away. */
#ifndef UNSPOOL_SYMBOL_TABLES_H
#define UNSPOOL_SYMBOL_TABLES_H

#include "elf/symbols.h"
#include "symbol/origin.h"

#define MINI_DEBUG_INFO_SIZE_MAX (UINT64_C(128) << 20)

/* In the order that they are asked, which is also the order of their cost. */
enum table_kind {
    TABLE_SYMTAB,
    TABLE_DYNSYM,
    TABLE_DEBUG_FILE,
    TABLE_MINI_DEBUG_INFO,
    TABLE_KINDS
};

struct indexed_table;

/* A zeroed struct has looked for nothing yet. */
struct symbol_tables {
    _Atomic(struct indexed_table *) indexes[TABLE_KINDS];
    _Atomic(struct image *) debug_file;
    const uint64_t *placement; /* For an object file; see struct symbol_table. */
};

/* Each of these returns 0, UNSPOOL_ERROR_NOT_FOUND, or a transient error. */
int tables_debug_file(struct symbol_tables *tables, const struct origin *origin,
                      const struct image **image);
int tables_index(struct symbol_tables *tables, const struct origin *origin, enum table_kind kind,
                 const struct symbol_index **index);
int tables_find(struct symbol_tables *tables, const struct origin *origin, uint64_t address,
                struct function_symbol *found);

/* As tables_find, but only if that needs no new index. Returns false if it would, or on a miss. */
bool tables_find_quickly(struct symbol_tables *tables, uint64_t address,
                         struct function_symbol *found);

void tables_release(struct symbol_tables *tables);

/* Returns the tables that live with a module, for callers that have no symbolizer, or NULL for lack
 * of memory. Such callers use the default options. */
struct symbol_tables *tables_of_module(struct module *module);
extern const unspool_symbolizer_options default_symbolizer_options;

#endif
