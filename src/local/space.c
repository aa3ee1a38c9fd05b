/* The backend for this process. It is static, so that the first walk needs no set-up and no memory.
 */
#include "base/peek.h"
#include "base/system.h"
#include "local/identity.h"
#include "local/link_map.h"
#include "local/local.h"
#include "local/path.h"
#include "local/stack.h"

#include <link.h>
#include <sys/auxv.h>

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
    int error =
        module_layout_from_image(&again, space, &space->memory, layout->header, layout->segments);
    /* A layout is zeroed, padding and all. NOLINTNEXTLINE(bugprone-suspicious-memory-*) */
    bool is_same = !error && memcmp(&again, layout, sizeof again) == 0;
    return error || is_same ? error : UNSPOOL_ERROR_NOT_FOUND;
}

/* A loader reads the program headers from the file. Past its first page, where patchelf may move
 * them, their offset does not say where they are loaded. */
static NOINLINE bool has_moved_segments(const struct source *memory, uintptr_t address)
{
    ElfW(Ehdr) header;
    return source_read(memory, address, &header, sizeof header) == 0 &&
           !range_fits(header.e_phoff, header.e_phnum * sizeof(ElfW(Phdr)), SMALLEST_PAGE_SIZE);
}

/* Returns 0 if the loader does not tell. */
static uintptr_t find_segments(const struct loaded_object *object)
{
    if (object->is_program)
        return system_auxiliary(AT_PHDR);
    uintptr_t segments;
    size_t offset = link_map_segments_offset();
    return offset && peek_read(object->link_map + offset, &segments, sizeof segments) == 0
               ? segments
               : 0;
}

static int describe_object(unspool_space *space, const struct loaded_object *object,
                           uint64_t address, enum module_use use, struct module *module)
{
    bool is_safe =
        object->is_lasting || (use == USE_LIVE_FRAME && object->end && loader_is_quiet());
    const struct source *memory = is_safe ? &source_own_memory : &space->memory;
    uintptr_t segments = 0;
    if (has_moved_segments(memory, object->header) && (segments = find_segments(object)) == 0)
        memory = &space->memory;
    int error = module_layout_from_image(&module->layout, space, memory, object->header, segments);
    if (error)
        return error;
    module->is_in_place = true;
    module->is_whole_image = object->is_vdso;
    error = identity_record(module, object, memory);
    if (!error && !module_holds(module, address))
        return UNSPOOL_ERROR_NOT_FOUND;
    return error || is_safe ? error : confirm_layout(space, &module->layout);
}

static int discover_own(unspool_space *space, uint64_t address, enum module_use use,
                        struct module *module)
{
    struct loaded_object object;
    int result = address > UINTPTR_MAX ? -1 : 0;
    for (unsigned attempt = 0; result >= 0; attempt++) {
        result = loader_suggest((uintptr_t)address, use == USE_LIVE_FRAME, attempt, &object);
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
