/* Asks a space's provider for generated code, and keeps the cache true as that code changes. */
#include "space/code.h"

#include "base/system.h"

int space_find_code(unspool_space *space, uint64_t address, struct generated_code *code)
{
    struct code_provider *provider =
        atomic_load_explicit(&space->code_provider, memory_order_acquire);
    if (!provider ||
        !range_holds(atomic_load(&provider->low), atomic_load(&provider->high), address))
        return UNSPOOL_ERROR_NOT_FOUND;
    memset(code, 0, sizeof *code);
    if (space->is_local) {
        code->signal_mask = system_block_signals();
        code->pin = grace_enter(&provider->readers);
    }
    int error = provider->find(provider, space, address, code);
    if (error)
        space_release_code(code);
    return error;
}

void space_release_code(struct generated_code *code)
{
    if (!code->pin)
        return;
    grace_leave(code->pin);
    code->pin = NULL;
    system_restore_signals(code->signal_mask);
}

static bool is_in_module(unspool_space *space, uint64_t address)
{
    struct module *module;
    int error = space_find_module(space, address, USE_FRAME, &module);
    if (!error)
        module_release(module);
    return error != UNSPOOL_ERROR_NOT_FOUND;
}

/* Nothing is cached of an address that is in no module and no registration. */
void space_code_added(unspool_space *space, uint64_t start, uint64_t end)
{
    if (is_in_module(space, start) || is_in_module(space, end - 1))
        cache_invalidate(&space->cache);
}

void space_code_removed(unspool_space *space, uint64_t start, uint64_t end)
{
    cache_invalidate_range(&space->cache, start, end);
}
