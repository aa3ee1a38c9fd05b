/* Usage: load OBJECT [ARGUMENT...]
 * With arguments, runs the main() of a shared object, so that its frames lie in a module that could
 * be unloaded. With none, prints how many nanoseconds the object takes to load. */
#include <dlfcn.h>
#include <stdio.h>

#include "walker.h"

int main(int argc, char **argv)
{
    int64_t start = nanoseconds();
    void *object = dlopen(argv[1], RTLD_NOW);
    double elapsed = (double)(nanoseconds() - start);
    if (!object) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    if (argc > 2)
        return ((int (*)(int, char **))dlsym(object, "main"))(argc - 1, argv + 1);
    printf("%.0f\n", elapsed);
    return 0;
}
