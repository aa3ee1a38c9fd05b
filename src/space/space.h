/* The address-space interface: what a backend provides, and what it gets in return. */
#ifndef UNSPOOL_SPACE_SPACE_H
#define UNSPOOL_SPACE_SPACE_H

#include "arch.h"
#include "base/text.h"
#include "cache/cache.h"
#include "space/module.h"

struct caller;
struct cursor;

struct code_provider;
struct memory;
struct script_registry;
struct unspool_cursor;

/* Target memory that can be read with no call. */
struct window {
    uint64_t base;
    size_t length;
    const uint8_t *bytes;
};

/* Why a module is wanted, which decides how it may be read and how well it must be checked. */
enum module_use {
    /* For a frame that a thread of this process is sure to be running, so the module cannot go,
     * unless the stack is corrupt. */
    USE_LIVE_FRAME,
    /* For any other frame. The module could be unloaded while we read it. */
    USE_FRAME,
    /* For its path, file or names. */
    USE_NAMES,
};

/* Functions that return int give 0 or a negative unspool_error. All but `read` may be NULL. */
struct space_backend {
    int (*read)(unspool_space *space, uint64_t address, void *buffer, size_t size);
    int (*write)(unspool_space *space, uint64_t address, const void *bytes, size_t size);

    /* Replaces a cursor's window with one that holds `address`, on a stack. Cursors keep it, so it
     * must stay valid for as long as they do. */
    bool (*find_window)(unspool_space *space, uint64_t address, struct window *window);

    /* For a backend that has to judge each read outside a cursor's window by how the walk came
     * there. It may replace the window. */
    int (*read_stack)(struct memory *memory, uint64_t address, void *bytes, size_t size);

    /* Hears that a live walk has found a real pc at `slot`, beyond its window. */
    void (*vouch_for_slot)(struct memory *memory, uint64_t slot);

    /* Returns a number that changes whenever a module comes, or 0 if it cannot tell. With it, what
     * is learned of code in no module may be cached. */
    uint64_t (*loader_epoch)(void);

    /* For a backend whose modules are in place: tells whether none can be unloaded while this
     * thread reads it for that use. */
    bool (*keeps_modules)(enum module_use use);

    /* Tells whether an address outside every module is executable: 1, 0, or -1 if it cannot. */
    int (*is_code)(unspool_space *space, uint64_t address);

    /* Tells whether both addresses are known to be executable memory that no file backs. */
    bool (*are_anonymous_code)(unspool_space *space, uint64_t pc, uint64_t return_address);

    /* Reads one of the architecture's `constants` that a cursor was not given. */
    int (*read_constant)(unspool_space *space, unsigned slot, uint64_t *value);

    /* Describes the module at `address`, which the space does not know yet, in a zeroed `module`:
     * at least its layout. Returns UNSPOOL_ERROR_NOT_FOUND if there is none. */
    int (*discover)(unspool_space *space, uint64_t address, enum module_use use,
                    struct module *module);

    /* Tells whether a module that is not MODULE_LASTING is still loaded. Unless the use is
     * USE_NAMES the caller may hold no reference, so it reads only the atomic fields. */
    bool (*is_current)(unspool_space *space, struct module *module, enum module_use use);

    /* Finds the path of a module that `discover` gave none, in the module's arena, or NULL. */
    const char *(*find_path)(unspool_space *space, struct module *module);

    /* Writes the `attempt`th place, from 0, where the module's file may be, or nothing to skip that
     * attempt. Returns false if there are no more. By default the module's path is the only one. */
    bool (*locate_file)(unspool_space *space, struct module *module, unsigned attempt,
                        struct text *path);

    /* Frees what the backend holds, after the modules have gone and before the arena does. */
    void (*close)(unspool_space *space);

    /* A cursor's argument is the user's to set. Otherwise it is the backend's own. */
    bool takes_user_argument;
};

enum {
    MODULE_FIRST_CHUNK = 4, /* Each further chunk of slots is as large as all those before. */
    MODULE_CHUNKS = 14,
    MODULES_LIMIT = MODULE_FIRST_CHUNK << (MODULE_CHUNKS - 1),
    MODULE_HINTS = 256,
};

struct module_table {
    _Atomic(struct module *) chunks[MODULE_CHUNKS];
    atomic_uint used;                     /* Slots past this many have never been taken. */
    _Atomic uint16_t hints[MODULE_HINTS]; /* By a hash of the address: the ID last found there. */
};

/* A backend's own struct starts with this. */
struct unspool_space {
    struct cache cache;
    const struct arch *arch;
    const struct space_backend *backend;
    /* The target's memory by address, through the backend. */
    struct source memory;
    /* The bits of a return address that are address, not signature. */
    _Alignas(8) _Atomic uint64_t return_address_mask;
    /* The loader's epoch in which addresses were cached as being in no module, or 0. */
    _Atomic uint64_t vacancy_epoch;
    atomic_uint fallbacks;
    bool is_local;
    /* A prefix under which the target's files are, such as /proc/PID/root or a sysroot, or NULL. */
    const char *root;
    /* The argument of the cursor at work. */
    void *argument;
    _Atomic(struct code_provider *) code_provider;
    _Atomic(struct script_registry *) scripts; /* In the arena. NULL until a runtime registers. */
    /* Set with `scripts`: a walk that reads all that the runtimes will. */
    int (*_Atomic rehearse_scripts)(struct unspool_cursor *cursor, int tid);
    /* Set where threads are read in their sleep: the last resort of a step that lacks the frame
     * pointer. Returns as unspool_step does. */
    int (*_Atomic search_for_caller)(struct unspool_cursor *cursor);
    const struct frame_proofs *proofs; /* NULL in the local space. */
    struct debug_folders folders;
    unspool_warning_handler *warning_handler;
    void *warning_data;
    struct arena arena; /* Freed with the space. */
    struct module_table modules;
};

/* Allocates `size` zeroed bytes that start with a ready space. unspool_space_close frees them.
 * Returns NULL if there is no memory. Async-signal-safe. */
unspool_space *space_create(const struct space_backend *backend, const struct arch *arch,
                            size_t size);

/* The `read` of every space's `memory`. */
int space_read_memory(const struct source *source, uint64_t address, void *buffer, size_t size);

/* Reads a number of at most 8 bytes in the target's byte order, as source_read_number does. */
static inline int space_read_number(const unspool_space *space, uint64_t address, size_t size,
                                    uint64_t *value)
{
    return source_read_number(&space->memory, address, size, space->arch->order, value);
}

/* Finds the module that holds `address` and takes a reference, for module_release. Returns 0,
 * UNSPOOL_ERROR_NOT_FOUND or another negative unspool_error. Lock-free. */
int space_find_module(unspool_space *space, uint64_t address, enum module_use use,
                      struct module **module);

/* As space_find_module, but it discovers none. Returns NULL if it finds none. */
struct module *space_find_current_module(unspool_space *space, uint64_t address,
                                         enum module_use use);

/* Takes a reference to a known module whose bounds hold `address`, though it may have gone by now.
 * Returns NULL if there is none. It asks nothing of the backend. */
struct module *space_find_known_module(unspool_space *space, uint64_t address);

/* Has the backend discover one module, wherever that is, and takes a reference to it. */
int space_add_module(unspool_space *space, struct module **module);

/* Tells whether the module with `id` is still loaded, without writing to shared memory. The slot
 * may have been reused, unless the cache's floor is the same afterwards as before the ID was read.
 */
bool space_module_is_current(unspool_space *space, unsigned id, enum module_use use);

/* Takes a reference to the next known module. Start `*position` at 0. Returns NULL at the end. */
struct module *space_next_module(unspool_space *space, unsigned *position);

/* Frees every module of a space that is closing. */
void space_free_modules(unspool_space *space);

/* Sends "subject: problem" to the warning handler, if there is one. */
void space_warn(const unspool_space *space, const char *subject, const char *problem);

#endif
