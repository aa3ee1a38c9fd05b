/* Growing arrays and a hash table. Running out of memory ends the command. */
#ifndef UNSPOOL_CLI_REPORT_TABLE_H
#define UNSPOOL_CLI_REPORT_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "cli/cli.h"

/* A zeroed array is empty. Growing it moves its items, so they refer to one another by index. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count;                                                                            \
    }

/* Adds a zeroed item. Gives a pointer to it. */
#define array_add(array)                                                                           \
    ((array)->items = array_grow((array)->items, (array)->count, sizeof *(array)->items),          \
     &(array)->items[(array)->count++])

void *array_grow(void *items, uint32_t count, size_t item_size) __attribute__((returns_nonnull));

/* Maps a pair of words to a number that is not 0. A zeroed table is empty. */
struct table {
    struct table_entry *entries;
    size_t capacity;
    size_t count;
};

/* Returns where a key's number is, until the next call. It is 0 if the key is new, and the caller
 * must then set it. */
uint32_t *table_slot(struct table *table, uint64_t first, uint64_t second);

/* Returns a key's number, or 0. */
uint32_t table_find(const struct table *table, uint64_t first, uint64_t second);

void table_free(struct table *table);

/* Numbers each distinct string. Number 0 is "". */
struct strings {
    ARRAY(char *) all;
    struct table numbers;
};

void strings_init(struct strings *strings);

/* Returns the number of the text up to `size` bytes or a NUL. NULL is taken for "". */
uint32_t strings_number(struct strings *strings, const char *text, size_t size);

void strings_free(struct strings *strings);

#endif
