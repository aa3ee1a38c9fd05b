/* What the files of the libunwind drop-in share.
 *
 * libunwind has each function twice: as _UL* in libunwind.so.8, and as _U* in the generic library.
 * Here one object has both names and is linked into both, and a version script picks the name. */
#ifndef UNSPOOL_COMPAT_ADAPTER_H
#define UNSPOOL_COMPAT_ADAPTER_H

#include "base/compiler.h"
#include "compat.h"
#include "compat/target.h"

/* Gives UNW_OBJ(name) the name that it has under UNW_LOCAL_ONLY too. */
#define LOCAL_TWIN(name)                                                                           \
    UNSPOOL_API extern __typeof__(UNW_OBJ(name)) UNW_PASTE(_UL, UNW_PASTE(UNW_TARGET, _##name))    \
        __attribute__((alias(QUOTE(UNW_OBJ(name)))))

enum {
    KEPT_TARGETS = 16
};

/* An unw_addr_space_t. All but the first three members are guarded by `lock`, which is recursive
 * because accessors call back into the library. A local walk never takes it. */
struct unw_addr_space {
    unw_accessors_t accessors;
    bool is_local;
    _Atomic size_t cache_size; /* The size that the cache should have while it is on, or 0. */

    pthread_mutex_t lock;
    unw_caching_policy_t policy;
    unspool_space *bridge;         /* Reads through the accessors. Opened on first use. */
    void *argument;                /* As last given to bridge_lock. */
    struct shared_space *borrowed; /* The tables that the step in progress reads, held. */
    uint64_t chosen_fde;           /* If not 0, the bridge's answer without asking the accessors. */
    bool told_to_stop;             /* find_proc_info said UNW_ESTOPUNWIND. */
    struct ticket ticket;          /* What the last table search answered. */
    /* The last processes that it walked. Some tracers destroy their _UPT handle after each walk,
     * and what has been learned of the process must outlive that. */
    struct shared_space *kept[KEPT_TARGETS];
    unsigned kept_count;
};

/* Any of these takes unw_step off its fast path. */
enum {
    CURSOR_REMOTE = 1 << 0,
    CURSOR_DIRECT = 1 << 1,    /* It walks its target's own space, and not the bridge. */
    CURSOR_ENDED = 1 << 2,     /* unw_step has returned 0. */
    CURSOR_DESCRIBED = 1 << 3, /* unw_get_proc_info was called at this frame. */
    CURSOR_REDIRECTED = 1 << 4 /* The pc was changed at this frame, and `pushed_arguments` set. */
};

/* An unw_cursor_t. */
struct __attribute__((may_alias)) compat_cursor {
    unspool_cursor core;
    unsigned flags;
    uint32_t pushed_arguments; /* Bytes that a landing pad expects to have been popped. */
    unw_addr_space_t space;    /* Only with CURSOR_REMOTE. */
    void *argument;            /* The accessors', or else the unw_context_t. */
};

_Static_assert(sizeof(struct compat_cursor) <= sizeof(unw_cursor_t),
               "the cursor must fit libunwind's");

static inline struct compat_cursor *cursor_of(unw_cursor_t *cursor)
{
    return (struct compat_cursor *)(void *)cursor;
}

static inline unw_addr_space_t cursor_space(const struct compat_cursor *cursor)
{
    return cursor->flags & CURSOR_REMOTE ? cursor->space : unw_local_addr_space;
}

/* Any call that makes the core read memory or tables for a cursor stands between these two. They
 * do nothing for a local one. */
void cursor_lock(const struct compat_cursor *cursor);
void cursor_unlock(const struct compat_cursor *cursor);

/* Locks a space and opens its bridge, which will pass `argument` to the accessors for whatever no
 * cursor asks. Returns 0 or, with the lock not held, a negative unspool_error. */
int bridge_lock(unw_addr_space_t space, void *argument);
void bridge_unlock(unw_addr_space_t space);

/* Makes the bridge's cache follow the space's policy and size. Returns 0 or a negative
 * unspool_error. */
int bridge_configure_cache(unw_addr_space_t space);

/* Moves any bytes through access_mem, in aligned words. Returns 0 or a negative unspool_error. */
int bridge_read(void *space, void *argument, uint64_t address, void *buffer, size_t size);
int bridge_write(void *space, void *argument, uint64_t address, const void *bytes, size_t size);

/* Returns `argument` as a target if the space takes its registers from one, or else NULL. */
struct target *bridge_target(unw_addr_space_t space, void *argument);

/* Copies a program's accessors, whether it was built with the three that 1.8 added or without. */
void bridge_copy_accessors(unw_addr_space_t space, const unw_accessors_t *given);

/* Tells whether the space's get_proc_name is a target's own. */
bool bridge_names_from_target(unw_addr_space_t space);

/* The accessors of unw_local_addr_space that a local cursor also uses. */
int local_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                     void *context);
int local_find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                         int need_unwind_info, void *context);

/* Gives the address of the list of registered code. Only libunwind.so.8 defines it. */
UNSPOOL_API unw_word_t _U_dyn_info_list_addr(void);

#endif
