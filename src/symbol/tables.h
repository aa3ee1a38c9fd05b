/* The ELF symbol tables that can name a module's functions, each indexed when the ones before it
 * first fail to. An index is kept with its file, so all who have the file share it. Lock-free and
 * async-signal-safe: threads that race each build their own, and all but one throw theirs away. */
#ifndef UNSPOOL_SYMBOL_TABLES_H
#define UNSPOOL_SYMBOL_TABLES_H

#include "debugfile/name_source.h"

#define MINI_DEBUG_INFO_SIZE_MAX (UINT64_C(128) << 20)

/* In the order that they are asked, which is also the order of their cost. */
enum table_kind {
    TABLE_SYMTAB,
    TABLE_DYNSYM,
    TABLE_DEBUG_FILE,
    TABLE_MINI_DEBUG_INFO,
    TABLE_KINDS
};

struct module;

/* Where a module's tables are to be found. */
struct symbol_tables {
    const struct module_files *files;
    struct found_files *found;
    const struct module *module; /* NULL unless it is loaded in a space. */
};

/* Each returns 0, UNSPOOL_ERROR_NOT_FOUND, or a transient error. */
int tables_index(const struct symbol_tables *tables, enum table_kind kind,
                 const struct symbol_index **index);
int tables_find(const struct symbol_tables *tables, uint64_t address,
                struct function_symbol *found);

#endif
