/* What a frame is running: its function's range, name and module. */
#include "compat/adapter.h"
#include "compat/translate.h"
#include "unspool/symbol.h"

/* Tells whether questions go to the cursor's own space, and not to the user's accessors. */
static bool knows_modules(const struct compat_cursor *cursor)
{
    return !(cursor->flags & CURSOR_REMOTE) || (cursor->flags & CURSOR_DIRECT);
}

static unspool_frame frame_of(const struct compat_cursor *cursor)
{
    unspool_frame frame;
    cursor_lock(cursor);
    unspool_cursor_frame(&cursor->core, &frame);
    cursor_unlock(cursor);
    return frame;
}

int unw_get_proc_info_by_ip(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                            void *argument)
{
    if (space->is_local)
        return local_find_proc_info(space, address, info, false, argument);
    if (!space->accessors.find_proc_info)
        return -UNW_ENOINFO;
    *info = (unw_proc_info_t){0};
    return space->accessors.find_proc_info(space, address, info, false, argument);
}
LOCAL_TWIN(get_proc_info_by_ip);

int unw_get_proc_info(unw_cursor_t *opaque, unw_proc_info_t *info)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    unspool_frame frame = frame_of(cursor);
    unw_word_t address = (unw_word_t)frame.lookup_address;
    cursor->flags |= CURSOR_DESCRIBED;

    cursor_lock(cursor);
    int result = knows_modules(cursor)
                     ? translate_frame_procedure(&cursor->core, info)
                     : unw_get_proc_info_by_ip(cursor->space, address, info, cursor->argument);
    cursor_unlock(cursor);

    if (result < 0 && compat_habits.describes_unknown_code) {
        *info =
            (unw_proc_info_t){.start_ip = (unw_word_t)frame.pc, .end_ip = (unw_word_t)frame.pc + 1};
        return 0;
    }
    return result;
}
LOCAL_TWIN(get_proc_info);

int unw_get_proc_name_by_ip(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                            unw_word_t *offset, void *argument)
{
    if (space->is_local)
        return translate_name(unspool_space_local(), address, name, size, offset);
    if (size > 0)
        name[0] = '\0';
    if (!space->accessors.get_proc_name)
        return -UNW_EINVAL;
    unw_word_t unwanted;
    return space->accessors.get_proc_name(space, address, name, size, offset ? offset : &unwanted,
                                          argument);
}
LOCAL_TWIN(get_proc_name_by_ip);

/* A frame is named by its lookup address, but its offset is that of its pc. */
static int adjust_offset(int result, const unspool_frame *frame, unw_word_t *offset)
{
    if (offset && (result == 0 || result == -UNW_ENOMEM))
        *offset += (unw_word_t)(frame->pc - frame->lookup_address);
    return result;
}

int unw_get_proc_name(unw_cursor_t *opaque, char *name, size_t size, unw_word_t *offset)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    unspool_frame frame = frame_of(cursor);
    unw_word_t address = (unw_word_t)frame.lookup_address;

    /* The target's accessor would give the same name, after checking its modules again. */
    int result;
    if ((cursor->flags & CURSOR_DIRECT) && bridge_names_from_target(cursor->space)) {
        cursor_lock(cursor);
        result = translate_name(unspool_cursor_space(&cursor->core), address, name, size, offset);
        cursor_unlock(cursor);
    } else {
        result = unw_get_proc_name_by_ip(cursor_space(cursor), address, name, size, offset,
                                         cursor->argument);
    }
    return adjust_offset(result, &frame, offset);
}
LOCAL_TWIN(get_proc_name);

int unw_get_elf_filename_by_ip(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                               unw_word_t *offset, void *argument)
{
    if (space->is_local)
        return translate_path(unspool_space_local(), address, path, size, offset);
    if (size > 0)
        path[0] = '\0';
    if (!space->accessors.get_elf_filename)
        return -UNW_EINVAL;
    unw_word_t unwanted;
    return space->accessors.get_elf_filename(space, address, path, size,
                                             offset ? offset : &unwanted, argument);
}
LOCAL_TWIN(get_elf_filename_by_ip);

int unw_get_elf_filename(unw_cursor_t *opaque, char *path, size_t size, unw_word_t *offset)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    unspool_frame frame = frame_of(cursor);
    int result = unw_get_elf_filename_by_ip(cursor_space(cursor), (unw_word_t)frame.lookup_address,
                                            path, size, offset, cursor->argument);
    return adjust_offset(result, &frame, offset);
}
LOCAL_TWIN(get_elf_filename);

static bool is_in_plt(unspool_space *space, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

    unspool_module module;
    unspool_symbolizer *symbolizer;
    if (unspool_space_module(space, address, &module) < 0 ||
        unspool_symbolizer_open(space, NULL, &symbolizer) < 0)
        return false;

    bool found = false;
    for (size_t i = 0; !found && i < sizeof(sections) / sizeof(sections[0]); i++) {
        uint64_t start;
        uint64_t size;
        found =
            unspool_symbolizer_find_section(symbolizer, &module, sections[i], &start, &size) == 0 &&
            address - start < size;
    }
    unspool_symbolizer_close(symbolizer);
    return found;
}

int unw_is_plt_entry(unw_cursor_t *opaque)
{
    const struct compat_cursor *cursor = cursor_of(opaque);
    uint64_t address = frame_of(cursor).lookup_address;
    if (!(cursor->flags & CURSOR_REMOTE))
        return is_in_plt(unspool_space_local(), address);

    struct target *target = bridge_target(cursor->space, cursor->argument);
    if (!target || target_lock(target) < 0)
        return false;
    bool found = is_in_plt(target->shared->space, address);
    target_unlock(target);
    return found;
}
LOCAL_TWIN(is_plt_entry);
