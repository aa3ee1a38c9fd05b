/* Demangles each line of its input, as c++filt does. */
#include <stdio.h>
#include <stdlib.h>

#include "demangle/demangle.h"

int main(void)
{
    static char readable[DEMANGLED_SIZE_MAX + 1];
    for (char *name; scanf("%ms", &name) == 1; free(name))
        puts(unspool_demangle(NULL, name, readable, sizeof readable) > 0 ? readable : name);
    return 0;
}
