/* Borrows the C++ runtime's demangler. It allocates, so it stays apart from the signal-safe code.
 */
#include "unspool/symbol.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Weak, so that the library needs no C++ runtime. */
__attribute__((weak, visibility("default"))) char *__cxa_demangle(const char *mangled, char *buffer,
                                                                  size_t *size, int *status);

size_t unspool_demangle(void *data, const char *mangled, char *buffer, size_t size)
{
    (void)data;
    struct text text = text_over(buffer, size);
    /* __cxa_demangle reads type names too, and would turn a function "f" into "float". */
    if (!__cxa_demangle || strncmp(mangled, "_Z", 2) != 0)
        return 0;
    int saved = errno;
    char *name = __cxa_demangle(mangled, NULL, NULL, NULL);
    if (name)
        text_add(&text, name);
    free(name);
    errno = saved;
    return text.length;
}
