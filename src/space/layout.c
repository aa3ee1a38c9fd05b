/* Works out where a module's parts are loaded, from its program headers. */
#include "os/safe_read.h"
#include "os/system.h"
#include "space/space.h"

static void widen(struct extent *extent, uint64_t address, uint64_t size)
{
    uint64_t end = address + size;
    if (extent->size != 0) {
        end = max_u64(end, extent->address + extent->size);
        address = min_u64(address, extent->address);
    }
    *extent = (struct extent){address, end - address};
}

static void add_segment(struct module_layout *layout, const struct arch *arch,
                        const struct elf_segment *segment, struct extent *loaded)
{
    struct extent extent = {(segment->address + layout->bias) & arch_address_mask(arch),
                            segment->memory_size};
    if (extent.size == 0 || extent.size > UINT64_MAX - extent.address)
        return;
    if (segment->type == PT_LOAD) {
        if (loaded->size == 0)
            layout->first_segment = (struct extent){extent.address, segment->file_size};
        widen(loaded, extent.address, extent.size);
        if (segment->flags & PF_X)
            widen(&layout->code, extent.address, extent.size);
    } else if (segment->type == PT_GNU_EH_FRAME) {
        layout->frame_header = extent;
    } else if (segment->type == PT_DYNAMIC) {
        layout->dynamic = extent;
        layout->is_dynamic_writable = segment->flags & PF_W;
    } else if (segment->type == arch->exidx_segment && segment->type != PT_NULL) {
        layout->exidx = extent;
    }
}

/* A table outside the loaded bytes would fault when it is read in place. */
static struct extent segment_around(const struct elf *elf, uint64_t bias, struct extent *part)
{
    struct elf_segment load;
    uint64_t address = part->address - bias;
    if (elf->word_size == sizeof(uint32_t))
        address = (uint32_t)address;
    if (part->size == 0 || !elf_find_load(elf, address, &load) || !(load.flags & PF_R) ||
        !range_fits(address - load.address, part->size, load.file_size))
        return *part = (struct extent){0};
    return (struct extent){part->address - (address - load.address), load.file_size};
}

static int read_layout(struct module_layout *layout, const struct arch *arch, const struct elf *elf,
                       uint64_t bias)
{
    if (elf->machine != arch->machine || elf->word_size != arch->word_size ||
        elf->order != arch->order)
        return UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
    memset(layout, 0, sizeof *layout);
    layout->bias = bias;
    layout->entry = elf->entry ? (elf->entry + bias) & arch_address_mask(arch) : 0;
    struct extent loaded = {0};
    struct elf_segment segment;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++)
        add_segment(layout, arch, &segment, &loaded);
    layout->start = align_down(loaded.address, SMALLEST_PAGE_SIZE);
    layout->end = loaded.address + loaded.size;
    layout->frame_segment = segment_around(elf, bias, &layout->frame_header);
    segment_around(elf, bias, &layout->exidx);
    return loaded.size ? 0 : UNSPOOL_ERROR_BAD_ELF;
}

static void read_loaded_build_id(struct module_layout *layout, const struct arch *arch,
                                 const struct elf *elf)
{
    struct elf_segment segment;
    for (uint32_t i = 0; !layout->build_id.size && elf_segment_at(elf, i, &segment); i++) {
        if (segment.type != PT_NOTE)
            continue;
        struct extent notes = {(segment.address + layout->bias) & arch_address_mask(arch),
                               segment.file_size};
        segment_around(elf, layout->bias, &notes);
        /* Only the first page of a module in this process has been probed. */
        uint64_t last = notes.address + notes.size - 1;
        if (elf->source == &source_own_memory && last - elf->base >= SMALLEST_PAGE_SIZE &&
            safe_probe((uintptr_t)last) == UNSPOOL_ERROR_UNREADABLE)
            continue;
        layout->build_id_address =
            elf_find_build_id(elf, notes.address, notes.size, segment.alignment, &layout->build_id);
    }
}

static int read_image(struct module_layout *layout, const struct arch *arch, const struct elf *elf)
{
    /* The first segment maps the start of the file. */
    struct elf_segment first;
    if (!elf_find_segment(elf, PT_LOAD, &first))
        return UNSPOOL_ERROR_BAD_ELF;
    int error = read_layout(layout, arch, elf, elf->base - (first.address - first.offset));
    if (error)
        return error;
    read_loaded_build_id(layout, arch, elf);
    return 0;
}

int module_layout_from_image(struct module_layout *layout, const unspool_space *space,
                             const struct source *memory, uint64_t header, uint64_t segments)
{
    struct arena temporary = {0};
    struct elf elf;
    layout->header = header;
    layout->segments = segments;
    int error = module_open_image(layout, &elf, memory, &temporary);
    if (!error)
        error = read_image(layout, space->arch, &elf);
    layout->header = error ? 0 : header;
    layout->segments = segments;
    arena_release(&temporary);
    return error;
}

int module_layout_from_segments(struct module_layout *layout, const unspool_space *space,
                                const struct source *memory, struct extent segments, uint64_t bias)
{
    const struct arch *arch = space->arch;
    size_t entry_size =
        arch->word_size == sizeof(uint64_t) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    struct arena temporary = {0};
    struct elf elf = {.source = memory,
                      .word_size = arch->word_size,
                      .order = arch->order,
                      .machine = arch->machine,
                      .segment_count = (uint32_t)((size_t)segments.size / entry_size)};
    struct elf_segment first;
    int error =
        region_open(&elf.segments, memory, segments.address, segments.size, elf.order, &temporary);
    if (!error && (!elf_find_segment(&elf, PT_LOAD, &first) || first.offset < SMALLEST_PAGE_SIZE))
        error = UNSPOOL_ERROR_BAD_ELF;
    if (!error)
        error = read_layout(layout, arch, &elf, bias);
    if (!error)
        read_loaded_build_id(layout, arch, &elf);
    arena_release(&temporary);
    return error;
}

/* Linkers put the dynamic section after the tables, and the loader has brought its page in. */
static bool is_cut_short(const struct module *module)
{
    const struct module_layout *layout = &module->layout;
    uint64_t last = max_u64(layout->dynamic.address + 1,
                            layout->frame_segment.address + layout->frame_segment.size);
    for (size_t i = 0; i < MODULE_WITNESSES; i++) {
        __builtin_prefetch(pointer_to(module->witnesses[i]));
        last = max_u64(last, module->witnesses[i] + sizeof(uintptr_t));
    }
    return module->can_be_truncated &&
           safe_probe((uintptr_t)max_u64(last - 1, layout->header)) == UNSPOOL_ERROR_UNREADABLE;
}

static bool ends_as_build_id(const struct build_id *id, const uintptr_t *word)
{
    return load_number(id->bytes + id->size - WITNESSED_ID_SIZE, WITNESSED_ID_SIZE, ORDER_HOST) ==
           load_number((const uint8_t *)(word + 1) - WITNESSED_ID_SIZE, WITNESSED_ID_SIZE,
                       ORDER_HOST);
}

bool module_witnesses_hold(struct module *module, const uintptr_t words[MODULE_WITNESSES])
{
    const struct module_layout *layout = &module->layout;
    if ((!module->witnesses[WITNESS_RELOCATION] ||
         range_holds(layout->start, layout->end, words[WITNESS_RELOCATION])) &&
        (!module->witnesses[WITNESS_BUILD_ID] ||
         ends_as_build_id(&layout->build_id, &words[WITNESS_BUILD_ID])))
        return true;
    atomic_store_explicit(&module->has_lost_code, true, memory_order_relaxed);
    return false;
}

/* The verdict is final. A file that has been rewritten once may be again, just after a probe. */
bool module_has_lost_tables(struct module *module)
{
    if (is_cut_short(module))
        atomic_store_explicit(&module->has_lost_code, true, memory_order_relaxed);
    if (atomic_load_explicit(&module->has_lost_code, memory_order_relaxed))
        return true;
    uintptr_t words[MODULE_WITNESSES] = {0};
    for (size_t i = 0; i < MODULE_WITNESSES; i++)
        if (module->witnesses[i])
            memcpy(&words[i], pointer_to(module->witnesses[i]), sizeof *words);
    return !module_witnesses_hold(module, words);
}

static NOINLINE bool is_in_loaded_page(const struct module *module, uint64_t address)
{
    const struct module_layout *layout = &module->layout;
    if (is_cut_short(module))
        return true;
    struct elf elf;
    struct elf_segment load;
    if (module_open_image(layout, &elf, &source_own_memory, NULL) < 0)
        return false;
    for (uint32_t i = 0; elf_segment_at(&elf, i, &load); i++)
        if (elf_segment_maps(&load, 0, (uintptr_t)(address - layout->bias)))
            return true;
    return false;
}

/* What dlopen loads has its gaps reserved. */
bool module_holds(const struct module *module, uint64_t address)
{
    const struct module_layout *layout = &module->layout;
    if (!range_holds(layout->start, layout->end, address))
        return false;
    return !module->is_in_place || module->lifetime != MODULE_LASTING ||
           address - layout->code.address < layout->code.size || is_in_loaded_page(module, address);
}

int module_layout_from_file(struct module_layout *layout, const unspool_space *space,
                            const struct elf *elf, uint64_t bias)
{
    int error = read_layout(layout, space->arch, elf, bias);
    if (!error)
        elf_read_build_id(elf, &layout->build_id);
    return error;
}
