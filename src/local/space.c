/* The backend for this process. It is static, so that the first walk needs no set-up and no memory.
 */
#include "base/peek.h"
#include "base/system.h"
#include "local/identity.h"
#include "local/local.h"
#include "local/path.h"
#include "local/stack.h"

static int read_own(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    (void)space;
    return peek_read(address, buffer, size);
}

static int write_own(unspool_space *space, uint64_t address, const void *bytes, size_t size)
{
    (void)space;
    struct window stack;
    if (address > UINTPTR_MAX || !stack_find_known((uintptr_t)address, &stack) ||
        !range_fits(address - stack.base, size, stack.length))
        return peek_write(address, bytes, size);
    memcpy(pointer_to(address), bytes, size);
    return 0;
}

static int read_constant(unspool_space *space, unsigned slot, uint64_t *value)
{
    (void)space;
    return host_read_constant(slot, value) ? 0 : UNSPOOL_ERROR_UNKNOWN_REGISTER;
}

/* One object could be unloaded, and another loaded there, between two of our reads. */
static NOINLINE int confirm_layout(unspool_space *space, const struct module_layout *layout)
{
    struct module_layout again;
    int error = module_layout_from_memory(&again, space, &space->memory, layout->header);
    /* A layout is zeroed, padding and all. NOLINTNEXTLINE(bugprone-suspicious-memory-*) */
    bool is_same = !error && memcmp(&again, layout, sizeof again) == 0;
    return error || is_same ? error : UNSPOOL_ERROR_NOT_FOUND;
}

static int describe_object(unspool_space *space, const struct loaded_object *object,
                           uint64_t address, enum module_use use, struct module *module)
{
    bool is_safe =
        object->is_lasting || (use == USE_LIVE_FRAME && object->end && loader_is_quiet());
    const struct source *memory = is_safe ? &source_own_memory : &space->memory;
    int error = module_layout_from_memory(&module->layout, space, memory, object->header);
    if (error)
        return error;
    if (!range_holds(module->layout.start, module->layout.end, address))
        return UNSPOOL_ERROR_NOT_FOUND;
    module->is_in_place = true;
    module->is_whole_image = object->is_vdso;
    error = identity_record(module, object, memory);
    return error || is_safe ? error : confirm_layout(space, &module->layout);
}

static int discover_own(unspool_space *space, uint64_t address, enum module_use use,
                        struct module *module)
{
    struct loaded_object object;
    int result = address > UINTPTR_MAX ? -1 : 0;
    for (unsigned attempt = 0; result >= 0; attempt++) {
        result = loader_suggest((uintptr_t)address, attempt, &object);
        int error = result > 0 ? describe_object(space, &object, address, use, module)
                               : UNSPOOL_ERROR_NOT_FOUND;
        if (!error || error == UNSPOOL_ERROR_NO_MEMORY)
            return error;
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}

static const struct space_backend local_backend = {
    .read = read_own,
    .write = write_own,
    .find_window = stack_find_window,
    .read_constant = read_constant,
    .discover = discover_own,
    .is_current = identity_is_current,
    .find_path = path_find,
    .locate_file = path_locate_file,
};

static _Alignas(SMALLEST_PAGE_SIZE) struct cache_storage local_cache_storage;
static struct module first_modules[MODULE_FIRST_CHUNK];

unspool_space local_space_storage = {
    .cache = CACHE_INITIALIZER(&local_space_storage.cache, &local_cache_storage),
    .arch = &HOST_ARCH,
    .backend = &local_backend,
    .memory = {.size = UINT64_MAX, .read = space_read_memory},
    .return_address_mask = UINTPTR_MAX,
    .fallbacks = UNSPOOL_FALLBACK_ALL,
    .is_local = true,
    .modules.chunks[0] = first_modules,
};

unspool_space *unspool_space_local(void)
{
    return local_space();
}
