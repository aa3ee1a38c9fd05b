/* Asks a space's provider for generated code. */
#include "space/code.h"

#include "os/system.h"

int space_find_code(unspool_space *space, uint64_t address, struct generated_code *code)
{
    if (!space_may_have_code(space, address))
        return UNSPOOL_ERROR_NOT_FOUND;
    struct code_provider *provider = atomic_load(&space->code_provider);
    memset(code, 0, sizeof *code);
    if (space->is_local) {
        code->signal_mask = system_block_signals();
        code->pin = grace_period_enter(&provider->readers);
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
    grace_period_leave(code->pin);
    code->pin = NULL;
    system_restore_signals(code->signal_mask);
}
