/* Growing arrays on the heap. Nothing in this folder runs in a signal handler. */
#ifndef UNSPOOL_REMOTE_LIST_H
#define UNSPOOL_REMOTE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one is empty. Free `items` to end it. */
#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Makes room for `extra` more items. Yields false, and changes nothing, if memory is short. */
#define LIST_RESERVE(list, extra)                                                                  \
    list_reserve(&(list)->items, &(list)->capacity, (list)->count + (extra),                       \
                 sizeof(__typeof__(*(list)->items)))

/* Appends an item. Yields false if memory is short. */
#define LIST_APPEND(list, item)                                                                    \
    (LIST_RESERVE(list, 1) && ((list)->items[(list)->count++] = (item), true))

/* `items` is the address of the list's pointer. */
bool list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
