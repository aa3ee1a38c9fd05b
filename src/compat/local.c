/* unw_local_addr_space. A local cursor does not go through its accessors: they are for programs
 * that call them, or that build a space of their own from them. Their argument is a context. */
#include "compat/adapter.h"
#include "compat/translate.h"

#include <string.h>

int local_find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                         int need_unwind_info, void *context)
{
    (void)space, (void)context;
    static const struct ticket ticket = {.magic = TICKET_MAGIC, .kind = TICKET_LOCAL};
    int result = translate_procedure(unspool_space_local(), address, info);
    if (result == 0 && need_unwind_info)
        ticket_attach(&ticket, info);
    return result;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)context;
    info->unwind_info = NULL;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *context)
{
    (void)space, (void)context;
    *address = _U_dyn_info_list_addr();
    return 0;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *context)
{
    (void)space, (void)context;
    if (!write)
        return translate_error(
            unspool_space_read(unspool_space_local(), address, value, sizeof(*value)));
    memcpy((void *)address, value, sizeof(*value));
    return 0;
}

int local_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                     void *context)
{
    (void)space;
    const struct compat_register *entry = translate_register(number);
    if (entry->kind != COMPAT_INTEGER)
        return -UNW_EBADREG;

    char *slot = (char *)context + entry->context_offset;
    if (write)
        memcpy(slot, value, sizeof(*value));
    else
        memcpy(value, slot, sizeof(*value));
    return 0;
}

/* Only callee-saved floating-point registers are tracked, and unw_get_fpreg reads those from the
 * cursor without this accessor. */
static int access_fpreg(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                        void *context)
{
    (void)space, (void)number, (void)value, (void)write, (void)context;
    return -UNW_EBADREG;
}

/* unw_resume has put the frame's registers in the context. */
static int resume(unw_addr_space_t space, unw_cursor_t *cursor, void *context)
{
    (void)space, (void)cursor;
    unspool_cursor frame;
    int result = compat_start_cursor(&frame, context, false);
    if (result == 0)
        result = unspool_cursor_resume(&frame, UNSPOOL_RESUME_KEEP_SIGNAL_MASK);
    return translate_error(result);
}

static int get_proc_name(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                         unw_word_t *offset, void *context)
{
    (void)space, (void)context;
    return translate_name(unspool_space_local(), address, name, size, offset);
}

static int get_elf_filename(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                            unw_word_t *offset, void *context)
{
    (void)space, (void)context;
    return translate_path(unspool_space_local(), address, path, size, offset);
}

static struct unw_addr_space local_space = {
    .accessors = {.find_proc_info = local_find_proc_info,
                  .put_unwind_info = put_unwind_info,
                  .get_dyn_info_list_addr = get_dyn_info_list_addr,
                  .access_mem = access_mem,
                  .access_reg = local_access_reg,
                  .access_fpreg = access_fpreg,
                  .resume = resume,
                  .get_proc_name = get_proc_name,
                  .get_elf_filename = get_elf_filename},
    .is_local = true,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

unw_addr_space_t unw_local_addr_space = &local_space;
LOCAL_TWIN(local_addr_space);
