/* Targets that unspool reads by itself: the traced threads and core files behind _UPT_accessors and
 * _UCD_accessors. The four libraries export nothing to each other, and meet only in these types. */
#ifndef UNSPOOL_COMPAT_TARGET_H
#define UNSPOOL_COMPAT_TARGET_H

#include "compat.h"

#include <pthread.h>

#define QUOTE_EXPANDED(text) #text
#define QUOTE(text) QUOTE_EXPANDED(text)

/* A space with several users. It serves one thread at a time, so they hold `lock`, which is
 * recursive. Each library lists those that it opened. */
struct shared_space {
    unspool_space *space;
    uint64_t key; /* Says what it reads, in terms that outlast it. */
    pthread_mutex_t lock;
    /* shared_space_release in the library that lists it. */
    void (*release)(struct shared_space *shared);
    size_t references;
    struct shared_space *next;
};

/* Lists `space`, and takes it over. Returns one reference, or NULL with the space closed. */
struct shared_space *shared_space_add(unspool_space *space, uint64_t key);

/* Returns a new reference to the newest space with this key, or NULL. */
struct shared_space *shared_space_find(uint64_t key);

/* Drops a reference, and with the last closes the space. Ignores NULL. */
void shared_space_release(struct shared_space *shared);

/* Returns a key that changes if the file does, or 0 if there is no such file. */
uint64_t shared_space_file_key(const char *path);

void recursive_mutex_init(pthread_mutex_t *mutex);

/* The `unwind_info` that our find_proc_info functions give out: it says where the tables are.
 * Programs copy it, keep it after its space is gone and hand it back from a static buffer of 100
 * bytes, so it owns nothing and points to no data. */
struct ticket {
    uint32_t magic;
    enum {
        TICKET_FDE,   /* In the target's memory. */
        TICKET_LOCAL, /* In this process's tables. */
        TICKET_TARGET,
        TICKET_FILE
    } kind;
    uint64_t fde;
    /* For the last two: the tables are those of find(key), for the address less `bias`. */
    struct shared_space *(*find)(uint64_t key);
    uint64_t key;
    uint64_t bias;
};

enum {
    TICKET_MAGIC = 0x6c6f6f70
};

static inline void ticket_attach(const struct ticket *ticket, unw_proc_info_t *info)
{
    info->unwind_info = (void *)ticket;
    info->unwind_info_size = sizeof(*ticket);
}

/* The start of what _UPT_create and _UCD_create return. */
struct target {
    struct shared_space *shared; /* NULL until `open` has succeeded. */
    struct ticket ticket;
    bool is_process;
    /* Both return 0 or a negative unspool_error. `start` is called with the lock held. */
    int (*open)(struct target *target);
    int (*start)(struct target *target, unspool_cursor *cursor);
};

/* Opens the target if need be, and takes its lock. Returns 0 or a negative unspool_error. */
int target_lock(struct target *target);
void target_unlock(struct target *target);

/* Does the same for an accessor, which cannot know whether the process has run since the last call.
 * Returns the target's space, or NULL with no lock held. */
unspool_space *target_lock_and_refresh(struct target *target);

/* Starts a cursor at the target's thread. Returns 0 or a negative unspool_error. */
int target_start(struct target *target, unspool_cursor *cursor);

/* Makes `shared` the target's. */
void target_adopt(struct target *target, struct shared_space *shared);

/* The size of unw_accessors_t before libunwind 1.8. */
#define SHORT_ACCESSORS_SIZE offsetof(unw_accessors_t, get_elf_filename)

/* Exports `table` as `name`, with the short size. A program may have reserved only so much for its
 * copy of the symbol, and glibc's loader warns if ours is larger. */
#define EXPORT_ACCESSORS(name, table)                                                              \
    __asm__(".globl " #name "\n.set " #name ", " #table "\n.type " #name ", %object\n.size " #name \
            ", 8 * " QUOTE(__SIZEOF_POINTER__))

/* Fills in the rest of a program's copy of exported accessors, if it has room for them. */
void accessors_complete_copy(unw_accessors_t *exported, const unw_accessors_t *table);

#endif
