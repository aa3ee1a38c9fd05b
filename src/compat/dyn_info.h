/* Reads a unw_dyn_info_t in either of its layouts, and the search table that it points to. */
#ifndef UNSPOOL_COMPAT_DYN_INFO_H
#define UNSPOOL_COMPAT_DYN_INFO_H

#include "compat.h"

/* As a length, says that `entries` is the shared space of a file, and `fde_base` its bias. */
#define WHOLE_FILE ((unw_word_t)-1)

/* Sorted pairs, as in .eh_frame_hdr: where a function starts, and where its FDE is. */
struct search_table {
    unw_word_t name;
    unw_word_t entries;
    unw_word_t count; /* Or WHOLE_FILE. */
    unw_word_t code_base;
    unw_word_t fde_base;
    size_t field_size;
};

struct table_entry {
    unw_word_t start;
    unw_word_t fde;
};

/* Returns false if the format has no such table. */
bool dyn_info_table(const unw_dyn_info_t *info, struct search_table *table);

/* Returns the address of a local registration's name, which may be anything, or 0. */
unw_word_t dyn_info_name(const unw_dyn_info_t *info);

/* Describes a file's tables, in a way that fits both layouts. */
void dyn_info_set_file(unw_dyn_info_t *info, void *file, unw_word_t bias);

/* Reads through the space's accessors. Returns false if it cannot. */
bool search_table_read(const struct search_table *table, unw_word_t index, unw_addr_space_t space,
                       void *argument, struct table_entry *entry);

#endif
