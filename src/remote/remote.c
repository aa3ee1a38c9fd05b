/* The parts of a remote space that do not depend on its backend. */
#include "remote/remote.h"

#include "base/options.h"
#include "remote/proofs.h"
#include "remote/verdicts.h"
#include "space/code.h"
#include "walk/caller.h"

LINK_WITH(caller_by_hook);
LINK_WITH(space_find_code);

int remote_create(const struct space_backend *backend, const struct arch *arch, size_t size,
                  const unspool_space_options *options, struct remote **remote)
{
    unspool_space_options ours;
    int error = options_copy(&ours, sizeof ours, options);
    if (error)
        return error;
    unspool_space *space = space_create(backend, arch, size);
    if (!space)
        return UNSPOOL_ERROR_NO_MEMORY;
    unspool_space_set_warning_handler(space, ours.warn, ours.data);
    if (ours.sysroot) {
        space->root = arena_copy_string(&space->arena, ours.sysroot, strlen(ours.sysroot));
        if (!space->root) {
            unspool_space_close(space);
            return UNSPOOL_ERROR_NO_MEMORY;
        }
    }
    space->proofs = &remote_proofs;
    *remote = remote_of(space);
    (*remote)->sysroot = space->root;
    (*remote)->files = ours.files;
    return 0;
}

void remote_set_provider(struct remote *remote, struct code_provider *provider)
{
    /* One thread at a time uses the space, so no order is needed. */
    atomic_store_explicit(&provider->high, UINT64_MAX, memory_order_relaxed);
    atomic_store_explicit(&remote->space.code_provider, provider, memory_order_relaxed);
}

int remote_find_arch(const struct elf *elf, const struct arch **arch)
{
    *arch = elf_arch(elf);
    return *arch ? 0 : UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
}

/* Drops the modules and the rules of a range whose mappings are about to change. Rules elsewhere
 * stay, unless a module that a walk has met goes. */
static void forget_range(struct remote *remote, uint64_t start, uint64_t end)
{
    bool is_mapped = ranges_overlap(&remote->areas.ranges, start, end);
    if (start < end && (is_mapped || remote->space.code_provider))
        cache_invalidate_range(&remote->space.cache, start, end);
    verdicts_forget(remote, start, end);
    if (!is_mapped)
        return;
    if (remote->file_pages)
        page_cache_drop(remote->file_pages);
    unsigned position = 0;
    for (struct module *module; (module = space_next_module(&remote->space, &position));) {
        if (module->layout.start < end && start < module->layout.end)
            module_retire(module);
        module_release(module);
    }
}

void remote_set_arch(struct remote *remote, const struct arch *arch)
{
    forget_range(remote, 0, UINT64_MAX);
    cache_invalidate(&remote->space.cache);
    remote->space.arch = arch;
    atomic_store_explicit(&remote->space.return_address_mask, arch->return_address_mask,
                          memory_order_relaxed);
}

static int describe_mapping(const unspool_mapping *mapping, struct area *area)
{
    if (mapping->start >= mapping->end || mapping->build_id_size > UNSPOOL_BUILD_ID_MAX ||
        (mapping->build_id_size && !mapping->build_id) || (mapping->image_size && !mapping->image))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (mapping->path && strnlen(mapping->path, AREA_PATH_LIMIT) == AREA_PATH_LIMIT)
        return UNSPOOL_ERROR_LIMIT;
    /* perf and the kernel spell anonymous memory "//anon", "[heap]" and so on. */
    const char *path = mapping->path ? mapping->path : "";
    bool is_vdso = strcmp(path, "[vdso]") == 0 && !mapping->image_size;
    bool is_file =
        mapping->image_size || (path[0] && path[0] != '[' && strcmp(path, "//anon") != 0);
    area->start = mapping->start;
    area->end = mapping->end;
    area->offset = mapping->offset;
    area->flags = AREA_ADDED | (is_file ? AREA_FILE : 0U) | (is_vdso ? AREA_VDSO : 0U);
    area->image_size = mapping->image_size;
    area->build_id.size = (uint8_t)mapping->build_id_size;
    if (mapping->build_id_size)
        memcpy(area->build_id.bytes, mapping->build_id, mapping->build_id_size);
    return 0;
}

int remote_add_mapping(struct remote *remote, const unspool_mapping *mapping)
{
    struct area area = {0};
    int error = describe_mapping(mapping, &area);
    if (error)
        return error;
    forget_range(remote, area.start, area.end);
    const char *path = mapping->path ? mapping->path : "";
    return areas_add(&remote->areas, &area, path, strlen(path), mapping->image);
}

/* A live process says for itself what it maps. */
static bool takes_mappings(const unspool_space *space)
{
    return space && space->backend->is_code == remote_is_code;
}

int unspool_space_add_mapping(unspool_space *space, const unspool_mapping *mapping)
{
    unspool_mapping ours;
    if (!takes_mappings(space))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int error = options_copy(&ours, sizeof ours, mapping);
    return error ? error : remote_add_mapping(remote_of(space), &ours);
}

int unspool_space_remove_mappings(unspool_space *space, uint64_t start, uint64_t end)
{
    if (!takes_mappings(space) || start > end)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    forget_range(remote_of(space), start, end);
    return areas_cut(&remote_of(space)->areas, start, end);
}

static int read_from_module(struct module *module, uint64_t address, void *buffer, size_t size)
{
    const struct image *file;
    struct elf_segment segment;
    uint64_t inner = address - module->layout.bias;
    if (module_open_file(module->shared ? module->shared : module, &file) != 0 ||
        !elf_find_load(&file->elf, inner, &segment) || segment.flags & PF_W)
        return UNSPOOL_ERROR_UNREADABLE;
    return elf_read_loaded(&file->elf, inner, buffer, size);
}

struct mapped_read {
    struct module *module;
    uint64_t start; /* Of what is left of the mapping. Beyond, a page may be another file's. */
    uint64_t end;
};

static size_t fetch_file_pages(void *data, uint64_t address, void *buffer, size_t size)
{
    const struct mapped_read *mapped = data;
    for (; size > 0; size = (size_t)align_down(size - 1, SMALLEST_PAGE_SIZE))
        if (range_fits(address - mapped->start, size, mapped->end - mapped->start) &&
            read_from_module(mapped->module, address, buffer, size) == 0)
            break;
    return size;
}

/* Inference reads code a few instructions at a time, and a read of a file takes system calls. */
static int read_through_pages(struct remote *remote, struct mapped_read mapped, uint64_t address,
                              void *buffer, size_t size)
{
    if (!remote->file_pages)
        remote->file_pages = arena_allocate(&remote->space.arena, sizeof *remote->file_pages);
    struct page_cache *pages = remote->file_pages;
    if (pages && range_fits(address - mapped.start, size, mapped.end - mapped.start)) {
        pages->fetch = fetch_file_pages;
        pages->data = &mapped;
        int error = page_cache_read(pages, address, buffer, size);
        pages->data = NULL;
        return error;
    }
    return read_from_module(mapped.module, address, buffer, size);
}

int remote_read_mapped(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    struct range *range = ranges_find(&remote->areas.ranges, address);
    const struct area *area = range_value(range);
    if (remote->is_discovering || !area || !(area->flags & AREA_FILE))
        return UNSPOOL_ERROR_UNREADABLE;
    struct mapped_read mapped = {.start = range->start, .end = range->end};
    if (space_find_module(&remote->space, address, USE_FRAME, &mapped.module) != 0)
        return UNSPOOL_ERROR_UNREADABLE;
    /* Opening the file may compare it with memory, which must not lead back here. */
    remote->is_discovering = true;
    int error = read_through_pages(remote, mapped, address, buffer, size);
    remote->is_discovering = false;
    module_release(mapped.module);
    return error ? UNSPOOL_ERROR_UNREADABLE : 0;
}

uint64_t remote_read_number(unspool_space *space, uint64_t address, size_t size)
{
    uint64_t number;
    space_read_number(space, address, size, &number);
    return number;
}

uint64_t remote_read_word(unspool_space *space, uint64_t address)
{
    return remote_read_number(space, address, space->arch->word_size);
}

bool remote_locate_file(unspool_space *space, struct module *module, unsigned attempt,
                        struct text *path)
{
    const char *sysroot = remote_of(space)->sysroot;
    /* What has taken a deleted file's place is another, unless a build ID can show otherwise. */
    bool may_be_in_place = !module_origin(module)->is_deleted || module->layout.build_id.size > 0;
    if (attempt == LOCATE_UNDER_SYSROOT && sysroot) {
        text_add(path, sysroot);
        text_add(path, "/");
        text_add(path, module_path(module));
    } else if (attempt == LOCATE_AT_OWN_PATH && may_be_in_place) {
        text_add(path, module_path(module));
    }
    return attempt <= LOCATE_AT_OWN_PATH;
}

int remote_is_code(unspool_space *space, uint64_t address)
{
    const struct area *area = areas_find(&remote_of(space)->areas, address);
    /* Neither a core nor a user need describe every mapping. */
    return area ? !(area->flags & AREA_NOT_CODE) : -1;
}

static bool is_anonymous_code(unspool_space *space, uint64_t address)
{
    /* Asking the backend brings a live process's areas up to date. */
    return space->backend->is_code(space, address) > 0 &&
           !(areas_find(&remote_of(space)->areas, address)->flags & (AREA_FILE | AREA_VDSO));
}

bool remote_are_anonymous_code(unspool_space *space, uint64_t pc, uint64_t return_address)
{
    uint64_t mask = atomic_load_explicit(&space->return_address_mask, memory_order_relaxed);
    return is_anonymous_code(space, pc) && is_anonymous_code(space, return_address & mask);
}

uint64_t remote_find_auxiliary(const struct arch *arch, struct reader vector, uint64_t type)
{
    for (uint64_t found; (found = read_unsigned(&vector, arch->word_size)) != AT_NULL;) {
        const uint64_t value = read_unsigned(&vector, arch->word_size);
        if (found == type)
            return value;
    }
    return 0;
}
