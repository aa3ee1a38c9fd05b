/* The lock-free table of a space's modules.
 *
 * A slot's state is a phase and a count of references. The phases go round: free, being described,
 * known, retired. Its last reference frees a retired one, so nobody waits, and a thread that never
 * comes back costs one slot. */
#include "os/trace_hook.h"
#include "space/space.h"

enum {
    SLOT_FREE,
    SLOT_RESERVED,
    SLOT_KNOWN,
    SLOT_RETIRED,
    PHASE_MASK = 3,
    REFERENCE = 4
};

/* Modules are rarely smaller than this, so most hints serve one. */
enum {
    HINT_GRANULE_BITS = 14
};

/* No module holds the last address, so it can stand for any. */
#define ANYWHERE UINT64_MAX

static unsigned chunk_of(unsigned index)
{
    unsigned multiple = index / MODULE_FIRST_CHUNK;
    return multiple == 0 ? 0 : 32 - (unsigned)__builtin_clz(multiple);
}

static unsigned chunk_start(unsigned chunk)
{
    return chunk == 0 ? 0 : (unsigned)MODULE_FIRST_CHUNK << (chunk - 1);
}

/* Returns NULL if the slot's chunk is not there. */
static ALWAYS_INLINE struct module *slot_at(const struct module_table *table, unsigned index)
{
    if (index >= MODULES_LIMIT)
        return NULL;
    unsigned chunk = chunk_of(index);
    /* Acquire: pairs with add_chunk. */
    struct module *slots = atomic_load_explicit(&table->chunks[chunk], memory_order_acquire);
    return slots ? &slots[index - chunk_start(chunk)] : NULL;
}

/* Moves a known module's state by `change`. Acquire: pairs with publish. */
static bool change_known(struct module *module, unsigned change)
{
    unsigned state = atomic_load_explicit(&module->state, memory_order_relaxed);
    while ((state & PHASE_MASK) == SLOT_KNOWN)
        if (atomic_compare_exchange_weak(&module->state, &state, state + change))
            return true;
    return false;
}

static void free_slot(struct module *module)
{
    atomic_store_explicit(&module->end, 0, memory_order_relaxed);
    module_clear(module);
    /* Release: pairs with try_reserve. */
    atomic_store_explicit(&module->state, SLOT_FREE, memory_order_release);
}

void module_release(struct module *module)
{
    /* Seq_cst: every holder's use comes before the last one's free. */
    if (atomic_fetch_sub(&module->state, REFERENCE) == REFERENCE + SLOT_RETIRED)
        free_slot(module);
}

/* The flush comes before the slot can be reused, so no rule that counts has a stale ID. */
void module_retire(struct module *module)
{
    if (!change_known(module, SLOT_RETIRED - SLOT_KNOWN))
        return;
    cache_invalidate(&module->space->cache);
    if (module->space->is_local)
        trace_hook_call(TRACE_HOOK_MODULE_GONE, module->layout.start);
}

struct module *space_next_module(unspool_space *space, unsigned *position)
{
    while (*position < atomic_load(&space->modules.used)) {
        struct module *module = slot_at(&space->modules, (*position)++);
        if (change_known(module, REFERENCE))
            return module;
    }
    return NULL;
}

void space_free_modules(unspool_space *space)
{
    for (unsigned index = 0; index < atomic_load(&space->modules.used); index++)
        free_slot(slot_at(&space->modules, index));
}

bool space_module_is_current(unspool_space *space, unsigned id, enum module_use use)
{
    struct module *module = slot_at(&space->modules, id - 1);
    return module && space->backend->is_current &&
           (atomic_load_explicit(&module->state, memory_order_acquire) & PHASE_MASK) ==
               SLOT_KNOWN &&
           space->backend->is_current(space, module, use);
}

static bool is_current(unspool_space *space, struct module *module, enum module_use use)
{
    return module->lifetime == MODULE_LASTING || space->backend->is_current(space, module, use);
}

static bool seems_to_hold(const struct module *module, uint64_t address)
{
    return range_holds(atomic_load_explicit(&module->start, memory_order_relaxed),
                       atomic_load_explicit(&module->end, memory_order_relaxed), address);
}

static bool try_hold(struct module *module, uint64_t address)
{
    return module && seems_to_hold(module, address) && change_known(module, REFERENCE);
}

/* Takes a reference if the slot has a loaded module that holds `address`. */
static bool try_acquire(unspool_space *space, struct module *module, uint64_t address,
                        enum module_use use)
{
    if (!try_hold(module, address))
        return false;
    if (module_holds(module, address)) {
        if (is_current(space, module, use))
            return true;
        module_retire(module);
    }
    module_release(module);
    return false;
}

static _Atomic uint16_t *hint_for(unspool_space *space, uint64_t address)
{
    return &space->modules.hints[hash_word(0, address >> HINT_GRANULE_BITS) % MODULE_HINTS];
}

struct module *space_find_current_module(unspool_space *space, uint64_t address,
                                         enum module_use use)
{
    _Atomic uint16_t *hint = hint_for(space, address);
    struct module *module =
        slot_at(&space->modules, atomic_load_explicit(hint, memory_order_relaxed) - 1U);
    if (try_acquire(space, module, address, use))
        return module;
    for (unsigned index = 0; index < atomic_load(&space->modules.used); index++) {
        module = slot_at(&space->modules, index);
        if (try_acquire(space, module, address, use)) {
            atomic_store_explicit(hint, module->id, memory_order_relaxed);
            return module;
        }
    }
    return NULL;
}

struct module *space_find_known_module(unspool_space *space, uint64_t address)
{
    unsigned hinted = atomic_load_explicit(hint_for(space, address), memory_order_relaxed) - 1U;
    struct module *module = slot_at(&space->modules, hinted);
    for (unsigned index = 0; !try_hold(module, address); index++) {
        if (index >= atomic_load(&space->modules.used))
            return NULL;
        module = slot_at(&space->modules, index);
    }
    return module;
}

static struct module *try_reserve(unspool_space *space, unsigned index)
{
    struct module *module = slot_at(&space->modules, index);
    unsigned state = SLOT_FREE;
    /* The newest slot is likely on a fresh page, which would fault twice if it were read first. */
    bool is_newest = index + 1 == atomic_load_explicit(&space->modules.used, memory_order_relaxed);
    if ((!is_newest && atomic_load_explicit(&module->state, memory_order_relaxed) != SLOT_FREE) ||
        !atomic_compare_exchange_strong(&module->state, &state, SLOT_RESERVED + REFERENCE))
        return NULL;
    module->id = (uint16_t)(index + 1);
    module->space = space;
    return module;
}

/* Frees the slots of modules that went without anyone looking there again. */
static bool sweep(unspool_space *space)
{
    bool has_freed = false;
    unsigned position = 0;
    for (struct module *module; (module = space_next_module(space, &position));) {
        if (!is_current(space, module, USE_FRAME)) {
            module_retire(module);
            has_freed = true;
        }
        module_release(module);
    }
    return has_freed;
}

static bool add_chunk(unspool_space *space, unsigned chunk)
{
    size_t count = chunk_start(chunk + 1) - chunk_start(chunk);
    struct module *slots = arena_allocate_array(&space->arena, count, sizeof *slots);
    struct module *absent = NULL;
    /* A loser's chunk stays untouched, and so costs no memory. */
    if (slots)
        atomic_compare_exchange_strong(&space->modules.chunks[chunk], &absent, slots);
    return slots != NULL;
}

static int reserve(unspool_space *space, struct module **module)
{
    struct module_table *table = &space->modules;
    bool has_swept = false;
    for (;;) {
        unsigned used = atomic_load(&table->used);
        for (unsigned index = 0; index < used; index++)
            if ((*module = try_reserve(space, index)))
                return 0;
        if (slot_at(table, used))
            atomic_compare_exchange_strong(&table->used, &used, used + 1);
        else if (!has_swept && sweep(space))
            has_swept = true;
        else if (used == MODULES_LIMIT)
            return UNSPOOL_ERROR_LIMIT;
        else if (!add_chunk(space, chunk_of(used)))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
}

static void publish(struct module *module, uint64_t address)
{
    unspool_space *space = module->space;
    atomic_store_explicit(&module->start, module->layout.start, memory_order_release);
    atomic_store_explicit(&module->end, module->layout.end, memory_order_relaxed);
    atomic_store_explicit(&module->state, SLOT_KNOWN + REFERENCE, memory_order_release);
    atomic_store_explicit(hint_for(space, address), module->id, memory_order_relaxed);
    if (space->is_local)
        trace_hook_call(TRACE_HOOK_MODULE_SEEN, address);
}

/* Two threads may discover one module at once. Both copies are right, so both stay. */
static int discover(unspool_space *space, uint64_t address, enum module_use use,
                    struct module **module)
{
    int error = space->backend->discover ? reserve(space, module) : UNSPOOL_ERROR_NOT_FOUND;
    if (error)
        return error;
    error = space->backend->discover(space, address, use, *module);
    if (!error && address != ANYWHERE && !module_holds(*module, address))
        error = UNSPOOL_ERROR_NOT_FOUND;
    if (error)
        free_slot(*module);
    else
        publish(*module, address);
    return error;
}

int space_add_module(unspool_space *space, struct module **module)
{
    return discover(space, ANYWHERE, USE_NAMES, module);
}

int space_find_module(unspool_space *space, uint64_t address, enum module_use use,
                      struct module **module)
{
    if (address == ANYWHERE)
        return UNSPOOL_ERROR_NOT_FOUND;
    *module = space_find_current_module(space, address, use);
    if (*module)
        return 0;
    int error = discover(space, address, use, module);
    /* The first thorough check notes what later ones compare with, so it comes before any use. */
    if (error || use != USE_NAMES || is_current(space, *module, use))
        return error;
    module_retire(*module);
    module_release(*module);
    return UNSPOOL_ERROR_NOT_FOUND;
}
