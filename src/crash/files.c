/* Opens the files of the loaded modules while their paths still lead to them. */
#include "os/proc/maps.h"
#include "os/system.h"
#include "space/space.h"
#include "unspool/crash.h"

#include <limits.h>

enum {
    MAPS_BUFFER_SIZE = 2 * PATH_MAX
};

static int keep_file(void *unused, const struct mapping *mapping)
{
    (void)unused;
    struct module *module;
    const struct image *file;
    if (!mapping->executable || mapping->inode == 0 ||
        space_find_module(unspool_space_local(), mapping->start, USE_NAMES, &module) != 0)
        return 0;
    module_open_file(module, &file);
    module_release(module);
    return 0;
}

int unspool_crash_keep_files(void)
{
    char *buffer = pages_map(MAPS_BUFFER_SIZE);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = maps_list("/proc/self/maps", buffer, MAPS_BUFFER_SIZE, keep_file, NULL);
    pages_unmap(buffer, MAPS_BUFFER_SIZE);
    return error;
}
