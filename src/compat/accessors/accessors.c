/* The accessors that are the same for a traced thread and for a core file. One object has both
 * names and is linked into both libraries, and a version script picks the name. */
#include "compat/target.h"
#include "compat/translate.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define CORE_TWIN(name)                                                                            \
    extern __typeof__(_UPT_##name) _UCD_##name __attribute__((alias("_UPT_" #name)))

int _UPT_find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                        int need_unwind_info, void *argument)
{
    (void)space, (void)need_unwind_info;
    struct target *target = argument;
    unspool_space *own = target_lock_and_refresh(target);
    if (!own)
        return -UNW_ENOINFO;
    int result = translate_procedure(own, address, info);
    target_unlock(target);

    /* The ticket is attached even if `need_unwind_info` is 0, because memleax caches this answer
     * and later steps with it. */
    if (result == 0)
        ticket_attach(&target->ticket, info);
    return result;
}
CORE_TWIN(find_proc_info);

/* Our `unwind_info` is a ticket, which holds no memory and no reference, so nothing is freed. */
void _UPT_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *target)
{
    (void)space, (void)target;
    info->unwind_info = NULL;
}
CORE_TWIN(put_unwind_info);

/* Registered code is found through unspool's registry, along with the modules. */
int _UPT_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *target)
{
    (void)space, (void)address, (void)target;
    return -UNW_ENOINFO;
}
CORE_TWIN(get_dyn_info_list_addr);

int _UPT_access_fpreg(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                      void *argument)
{
    (void)space;
    struct target *target = argument;
    if (write)
        return -UNW_EREADONLYREG;
    if (target_lock(target) < 0)
        return -UNW_EBADREG;

    unspool_cursor cursor;
    int result = translate_error(target->start(target, &cursor));
    if (result == 0)
        result = translate_float(&cursor, number, value);
    target_unlock(target);
    return result;
}
CORE_TWIN(access_fpreg);

int _UPT_get_proc_name(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                       unw_word_t *offset, void *target)
{
    (void)space;
    unspool_space *own = target_lock_and_refresh(target);
    if (!own)
        return -UNW_ENOINFO;
    int result = translate_name(own, address, name, size, offset);
    target_unlock(target);
    return result;
}
CORE_TWIN(get_proc_name);

int _UPT_get_elf_filename(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                          unw_word_t *offset, void *target)
{
    (void)space;
    unspool_space *own = target_lock_and_refresh(target);
    if (!own)
        return -UNW_ENOINFO;
    int result = translate_path(own, address, path, size, offset);
    target_unlock(target);
    return result;
}
CORE_TWIN(get_elf_filename);

/* glibc's loader copies as much as our symbol has, and musl's as much as the program's has. */
void accessors_complete_copy(unw_accessors_t *exported, const unw_accessors_t *table)
{
#ifdef __GLIBC__
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(exported, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
        info.dli_saddr == exported && symbol->st_size >= sizeof(*table))
        memcpy((char *)exported + SHORT_ACCESSORS_SIZE, (const char *)table + SHORT_ACCESSORS_SIZE,
               sizeof(*table) - SHORT_ACCESSORS_SIZE);
#else
    (void)exported, (void)table;
#endif
}
