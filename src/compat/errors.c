/* Error texts, and the exports that libunwind has for its own use. */
#include "compat/adapter.h"

/* Programs print these and tests match them, so the words are part of the interface. */
const char *unw_strerror(int error)
{
    static const char texts[][36] = {
        [UNW_ESUCCESS] = "no error",
        [UNW_EUNSPEC] = "unspecified (general) error",
        [UNW_ENOMEM] = "out of memory",
        [UNW_EBADREG] = "bad register number",
        [UNW_EREADONLYREG] = "attempt to write read-only register",
        [UNW_ESTOPUNWIND] = "stop unwinding",
        [UNW_EINVALIDIP] = "invalid IP",
        [UNW_EBADFRAME] = "bad frame",
        [UNW_EINVAL] = "unsupported operation or bad value",
        [UNW_EBADVERSION] = "unwind info has unsupported version",
        [UNW_ENOINFO] = "no unwind info found",
    };
    unsigned code = error < 0 ? 0 - (unsigned)error : (unsigned)error;
    return code <= UNW_ENOINFO ? texts[code] : "invalid error code";
}

/* libunwind's libraries export these for each other. They take its private types. */
UNSPOOL_API int UNW_OBJ(dwarf_find_unwind_table)(void);
UNSPOOL_API int UNW_ARCH_OBJ(get_elf_image)(void);
UNSPOOL_API void UNW_ARCH_OBJ(get_exe_image_path)(char *path);

int UNW_OBJ(dwarf_find_unwind_table)(void)
{
    return -UNW_ENOINFO;
}
LOCAL_TWIN(dwarf_find_unwind_table);

int UNW_ARCH_OBJ(get_elf_image)(void)
{
    return -UNW_EUNSPEC;
}

void UNW_ARCH_OBJ(get_exe_image_path)(char *path)
{
    static const char own[] = "/proc/self/exe";
    __builtin_memcpy(path, own, sizeof(own));
}
