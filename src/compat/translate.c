/* Answers from unspool's interface, in libunwind's terms. */
#include "compat/translate.h"

#include "unspool/symbol.h"

#include <string.h>

int translate_error(int result)
{
    switch (result) {
    case UNSPOOL_ERROR_NO_UNWIND_DATA:
    case UNSPOOL_ERROR_NOT_FOUND:
    case UNSPOOL_ERROR_BAD_ELF:
    case UNSPOOL_ERROR_MISMATCH:
        return -UNW_ENOINFO;
    case UNSPOOL_ERROR_NO_PROGRESS:
        return -UNW_EBADFRAME;
    case UNSPOOL_ERROR_UNKNOWN_REGISTER:
    case UNSPOOL_ERROR_NO_PROCESS:
        return -UNW_EBADREG;
    case UNSPOOL_ERROR_TRUNCATED:
    case UNSPOOL_ERROR_NO_MEMORY:
        return -UNW_ENOMEM;
    case UNSPOOL_ERROR_UNREADABLE:
    case UNSPOOL_ERROR_END_OF_SNAPSHOT:
    case UNSPOOL_ERROR_BAD_CFI:
    case UNSPOOL_ERROR_INVALID_ARGUMENT:
    case UNSPOOL_ERROR_UNSUPPORTED:
        return -UNW_EINVAL;
    default:
        return result < 0 ? -UNW_EUNSPEC : result;
    }
}

const struct compat_register *translate_register(unw_regnum_t number)
{
    static const struct compat_register absent;
    return (unsigned)number < COMPAT_REGISTER_LIMIT ? &compat_registers[number] : &absent;
}

static int read_register(const unspool_cursor *cursor, int number, uint64_t *value)
{
    int result = unspool_cursor_get_register(cursor, number, value);
    return result == UNSPOOL_ERROR_INVALID_ARGUMENT ? -UNW_EBADREG : translate_error(result);
}

int translate_integer(const unspool_cursor *cursor, unw_regnum_t number, unw_word_t *value)
{
    const struct compat_register *entry = translate_register(number);
    if (entry->kind != COMPAT_INTEGER && entry->kind != COMPAT_CFA)
        return -UNW_EBADREG;

    uint64_t wide;
    int result = read_register(cursor, entry->number, &wide);
    if (result == 0)
        *value = (unw_word_t)wide;
    return result;
}

int translate_float(const unspool_cursor *cursor, unw_regnum_t number, unw_fpreg_t *value)
{
    const struct compat_register *entry = translate_register(number);
    if (entry->kind != COMPAT_FLOAT)
        return -UNW_EBADREG;

    uint64_t bits;
    int result = read_register(cursor, entry->number, &bits);
    if (result == 0) {
        memset(value, 0, sizeof(*value));
        memcpy(value, &bits, sizeof(bits));
    }
    return result;
}

static int describe(int result, const unspool_procedure *procedure, unw_proc_info_t *info)
{
    if (result < 0)
        return translate_error(result);

    *info = (unw_proc_info_t){.start_ip = (unw_word_t)procedure->start,
                              .end_ip = (unw_word_t)procedure->end,
                              .lsda = (unw_word_t)procedure->lsda,
                              .handler = (unw_word_t)procedure->personality,
                              .format = UNW_INFO_FORMAT_TABLE};
    return 0;
}

int translate_frame_procedure(const unspool_cursor *cursor, unw_proc_info_t *info)
{
    unspool_procedure procedure;
    return describe(unspool_cursor_procedure(cursor, &procedure), &procedure, info);
}

int translate_procedure(unspool_space *space, uint64_t address, unw_proc_info_t *info)
{
    unspool_procedure procedure;
    return describe(unspool_space_procedure(space, address, &procedure), &procedure, info);
}

int translate_name(unspool_space *space, uint64_t address, char *name, size_t size,
                   unw_word_t *offset)
{
    if (size == 0)
        return -UNW_ENOMEM;

    uint64_t distance;
    int result = unspool_function_name(space, address, name, size, &distance);
    if (result < 0 && result != UNSPOOL_ERROR_TRUNCATED) {
        name[0] = '\0';
        /* Never UNW_ENOMEM, which callers answer by trying again with a larger buffer. */
        return -UNW_ENOINFO;
    }
    if (offset)
        *offset = (unw_word_t)distance;
    return translate_error(result);
}

int translate_path(unspool_space *space, uint64_t address, char *path, size_t size,
                   unw_word_t *offset)
{
    if (size == 0)
        return -UNW_ENOMEM;

    path[0] = '\0';
    unspool_module module;
    if (unspool_space_module(space, address, &module) < 0 || module.path[0] == '\0')
        return -UNW_ENOINFO;

    size_t length = strnlen(module.path, size - 1);
    memcpy(path, module.path, length);
    path[length] = '\0';
    if (offset)
        *offset = (unw_word_t)(address - module.bias);
    return module.path[length] == '\0' ? 0 : -UNW_ENOMEM;
}
