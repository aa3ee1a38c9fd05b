/* The backend for this process. It is static, so that the first walk needs no set-up and no memory.
 */
#include "local/generated_code.h"
#include "local/loader/epoch.h"
#include "local/loader/identity.h"
#include "local/loader/link_map.h"
#include "local/loader/path.h"
#include "local/loader/witness.h"
#include "local/local.h"
#include "local/stack/copy.h"
#include "local/stack/trust.h"
#include "os/safe_read.h"
#include "os/sync/lease.h"
#include "os/system.h"

#include <link.h>
#include <sys/auxv.h>

enum {
    HEAD_SIZE = 1024
};

/* A library may be overwritten between one copy from it and the next. */
static int copy_from_module(struct module *module, uint64_t address, void *buffer, size_t size)
{
    _Static_assert((int)MODULE_WITNESSES == (int)SAFE_READ_WORDS, "one copy takes every witness");
    uintptr_t words[MODULE_WITNESSES];
    int error = safe_read_with_words(address, buffer, size, module->witnesses, words);
    return error || module_witnesses_hold(module, words) ? error : UNSPOOL_ERROR_UNREADABLE;
}

static bool overlaps(struct extent extent, uint64_t address, size_t size)
{
    return address < extent.address + extent.size && address + size > extent.address;
}

UNCHECKED static int read_from_module(struct module *module, uint64_t address, void *buffer,
                                      size_t size)
{
    const struct module_layout *layout = &module->layout;
    bool is_lasting = module->lifetime == MODULE_LASTING;
    /* Older linkers put the headers in the code's segment. They are read to tell builds apart. */
    bool guides_walk =
        address + size - layout->start > HEAD_SIZE &&
        (overlaps(layout->code, address, size) || overlaps(layout->frame_segment, address, size)) &&
        (is_lasting || identity_is_current(module->space, module, USE_FRAME));
    if (guides_walk && atomic_load_explicit(&module->has_lost_code, memory_order_relaxed))
        return UNSPOOL_ERROR_UNREADABLE;
    if (!is_lasting)
        return guides_walk ? copy_from_module(module, address, buffer, size)
                           : safe_read_by_pipe(address, buffer, size);
    if (size > SMALLEST_PAGE_SIZE ||
        !range_fits(address - layout->code.address, size, layout->code.size))
        return safe_read(address, buffer, size);
    if (safe_read_extent((uintptr_t)address, size) < size)
        return UNSPOOL_ERROR_UNREADABLE;
    memcpy(buffer, pointer_to(address), size);
    return 0;
}

/* An ordinary walk reads only modules, and must not need process_vm_readv for that. */
static int read_own(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    struct module *module = space_find_known_module(space, address);
    if (!module)
        return safe_read(address, buffer, size);
    int error = read_from_module(module, address, buffer, size);
    module_release(module);
    return error;
}

static int write_own(unspool_space *space, uint64_t address, const void *bytes, size_t size)
{
    (void)space;
    struct window stack;
    int error = 0;
    if (address > UINTPTR_MAX || !stack_find_known((uintptr_t)address, &stack) ||
        !window_holds(&stack, address, size))
        error = safe_write(address, bytes, size);
    else
        memcpy(pointer_to(address), bytes, size);
    stack_copy_discard();
    return error;
}

static int read_by_pipe(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    (void)source;
    return safe_read_by_pipe(address, buffer, size);
}

/* For a module that may be unloaded while it is read. */
static const struct source copied_memory = {.size = UINTPTR_MAX, .read = read_by_pipe};

static int read_constant(unspool_space *space, unsigned slot, uint64_t *value)
{
    (void)space;
    return host_read_constant(slot, value) ? 0 : UNSPOOL_ERROR_UNKNOWN_REGISTER;
}

/* A loader reads the program headers from the file. Past its first page, where patchelf may move
 * them, their offset does not say where they are loaded. */
static NOINLINE bool has_moved_segments(const struct source *memory, uintptr_t address)
{
    ElfW(Ehdr) header;
    return source_read(memory, address, &header, sizeof header) == 0 &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           !range_fits(header.e_phoff, header.e_phnum * sizeof(ElfW(Phdr)), SMALLEST_PAGE_SIZE);
}

/* Returns 0 if the loader does not tell. */
static uintptr_t find_segments(const struct loaded_object *object)
{
    return object->is_program ? system_auxiliary(AT_PHDR)
                              : (uintptr_t)link_map_find_segments(object->link_map).address;
}

/* A linker script may leave the ELF header out of every segment. */
static NOINLINE int describe_without_header(unspool_space *space, uintptr_t link_map,
                                            struct module_layout *layout)
{
    struct link_map map;
    if (!link_map || safe_read_by_pipe(link_map, &map, sizeof map) < 0)
        return UNSPOOL_ERROR_BAD_ELF;
    return module_layout_from_segments(layout, space, &copied_memory,
                                       link_map_find_segments(link_map), map.l_addr);
}

static bool holds_this_library(const struct module_layout *layout)
{
    return range_holds(layout->start, layout->end, (uintptr_t)&holds_this_library);
}

/* The first bytes of a module, where linkers put all its headers and notes. */
struct module_head {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[(HEAD_SIZE - sizeof(ElfW(Ehdr))) / sizeof(ElfW(Phdr))];
};

static bool head_holds_all(const struct module_head *head)
{
    const ElfW(Ehdr) *header = &head->header;
    if (header->e_ident[EI_CLASS] != (HOST_IS_64_BIT ? ELFCLASS64 : ELFCLASS32) ||
        header->e_ident[EI_DATA] != (ORDER_HOST == ORDER_BIG ? ELFDATA2MSB : ELFDATA2LSB) ||
        header->e_phoff != sizeof *header || header->e_phnum > COUNT_OF(head->segments))
        return false;
    const ElfW(Phdr) *first = NULL;
    for (const ElfW(Phdr) *at = head->segments; at < head->segments + header->e_phnum; at++) {
        if (at->p_type == PT_LOAD && !first)
            first = at;
        if (at->p_type == PT_NOTE &&
            (!first || first->p_offset != 0 ||
             !range_fits(at->p_vaddr - first->p_vaddr, at->p_filesz, sizeof *head)))
            return false;
    }
    return true;
}

/* Describes a module from one copy, if that will do. The copy is too large for a signal stack. */
static NOINLINE bool describe_from_head(unspool_space *space, uintptr_t address,
                                        struct module_layout *layout)
{
    static struct module_head head;
    static struct lease lease;
    struct lease_token token;
    if (lease_take(&lease, &token) == LEASE_BUSY && lease_recover(&lease, &token) == LEASE_BUSY)
        return false;
    const struct source copy = {.size = address + sizeof head,
                                .address = (uintptr_t)&head - address};
    bool is_described = safe_read_by_pipe(address, &head, sizeof head) == 0 &&
                        head_holds_all(&head) &&
                        module_layout_from_image(layout, space, &copy, address, 0) == 0;
    lease_return(&lease);
    return is_described;
}

/* A runtime that switches fibers in a signal handler may unload a library in the middle of our
 * read, but not one that the interrupted fiber has a live frame in. */
static bool keeps_modules(enum module_use use)
{
    return use == USE_LIVE_FRAME && loader_is_ours();
}

static int read_layout_of(unspool_space *space, const struct loaded_object *object,
                          enum module_use use, bool stays, struct module *module)
{
    if (stays && module->can_be_truncated && safe_probe(object->header) == UNSPOOL_ERROR_UNREADABLE)
        return UNSPOOL_ERROR_UNREADABLE;
    if (!stays && describe_from_head(space, object->header, &module->layout))
        return 0;
    const struct source *memory = stays ? &source_own_memory : &copied_memory;
    uintptr_t segments = 0;
    if (has_moved_segments(memory, object->header)) {
        segments = find_segments(object);
        if (segments == 0 || module->can_be_truncated)
            memory = &copied_memory;
    }
    int error = module_layout_from_image(&module->layout, space, memory, object->header, segments);
    /* With no memory for a copy, the live frame is all that vouches for the module. */
    if (error == UNSPOOL_ERROR_NO_MEMORY && use == USE_LIVE_FRAME && loader_is_quiet())
        error = module_layout_from_image(&module->layout, space, &source_own_memory, object->header,
                                         segments);
    if (error == UNSPOOL_ERROR_BAD_ELF)
        error = describe_without_header(space, object->link_map, &module->layout);
    return error;
}

static NOINLINE void examine_library(struct module *module, const struct source *memory,
                                     bool is_relocated)
{
    struct dynamic_entries entries = {0};
    bool has_entries =
        module->layout.dynamic.size != 0 && dynamic_read(&module->layout, memory, &entries);
    witness_find(module, memory, has_entries ? &entries : NULL, is_relocated);
    module->initializer = entries.initializer;
    /* A copy for every library would cost more than it saves in a few. */
    if (entries.constructors && !memory->read)
        dynamic_read_data(memory, entries.constructors, &module->first_constructor,
                          sizeof(uintptr_t));
}

static int describe_object(unspool_space *space, const struct loaded_object *object,
                           uint64_t address, enum module_use use, struct module *module)
{
    /* The kernel keeps writers from the file that it ran, which may have been only the loader. */
    module->can_be_truncated =
        !object->is_vdso && !(object->is_program && loader_base() == system_auxiliary(AT_BASE));
    identity_record(module, object);
    const bool stays = object->is_lasting || keeps_modules(use);
    int error = read_layout_of(space, object, use, stays, module);
    if (error)
        return error;
    if (module->can_be_truncated)
        examine_library(module, stays ? &source_own_memory : &copied_memory, object->is_relocated);
    module->is_in_place = true;
    module->is_whole_image = object->is_vdso;
    /* If this library goes, its cache goes with it. */
    if (holds_this_library(&module->layout))
        module->lifetime = MODULE_LASTING;
    return module_holds(module, address) ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}

static int discover_own(unspool_space *space, uint64_t address, enum module_use use,
                        struct module *module)
{
    struct loaded_object object;
    int result = address > UINTPTR_MAX ? -1 : 0;
    int reason = UNSPOOL_ERROR_NOT_FOUND;
    for (unsigned attempt = 0; result >= 0; attempt++) {
        result = loader_suggest((uintptr_t)address, use == USE_LIVE_FRAME, attempt, &object);
        int error = result > 0 ? describe_object(space, &object, address, use, module)
                               : UNSPOOL_ERROR_NOT_FOUND;
        if (!error || error == UNSPOOL_ERROR_NO_MEMORY)
            return error;
        /* The first attempt is the loader's own word that an object is there. */
        if (attempt == 0 && error != UNSPOOL_ERROR_NOT_FOUND)
            reason = UNSPOOL_ERROR_UNREADABLE;
    }
    return reason;
}

static const struct space_backend local_backend = {
    .read = read_own,
    .write = write_own,
    .read_stack = stack_read,
    .vouch_for_slot = stack_vouch_for_slot,
    .loader_epoch = loader_epoch,
    .keeps_modules = keeps_modules,
    .is_code = generated_code_holds,
    .are_anonymous_code = generated_code_is_anonymous,
    .read_constant = read_constant,
    .discover = discover_own,
    .is_current = identity_is_current,
    .find_path = path_find,
    .locate_file = path_locate_file,
};

static _Alignas(SMALLEST_PAGE_SIZE) struct cache_storage local_cache_storage;
/* The first 64 modules need no memory. Those of a first walk are kept among the data that the
 * loader has touched already, which spares that walk a page fault. */
static struct module first_modules[MODULE_FIRST_CHUNK] = {{.space = &local_space_storage}};
static struct module more_modules[15 * MODULE_FIRST_CHUNK];

/* The chunk that starts after so many times the first one's slots. */
#define CHUNK_AFTER(times) (&more_modules[((times)-1) * MODULE_FIRST_CHUNK])

unspool_space local_space_storage = {
    .cache = CACHE_INITIALIZER(&local_space_storage.cache, &local_cache_storage),
    .arch = &HOST_ARCH,
    .backend = &local_backend,
    .memory = {.size = UINT64_MAX, .read = space_read_memory},
    .return_address_mask = UINTPTR_MAX,
    .fallbacks = UNSPOOL_FALLBACK_ALL,
    .is_local = true,
    .modules.chunks = {first_modules, CHUNK_AFTER(1), CHUNK_AFTER(2), CHUNK_AFTER(4),
                       CHUNK_AFTER(8)},
};

unspool_space *unspool_space_local(void)
{
    return local_space();
}
