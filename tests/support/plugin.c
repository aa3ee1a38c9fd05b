/* A plug-in, built once for each value of PLUGIN. The builds have the same code at the same
 * offsets and differ in frame size and name alone, so one's rule gives another a wrong caller. */
#include "support/plugin.h"

#define JOIN(left, right) left##right
#define ENTER(number) JOIN(enter_, number)

/* The program may define this, to walk from inside dlopen and dlclose. */
void plugin_on_load_or_unload(void) __attribute__((weak));

KEEP void ENTER(PLUGIN)(plugin_callback *callback)
{
    /* A stale rule reads one of these, which is a plausible return address. */
    volatile uintptr_t decoys[20 + 4 * PLUGIN];
    for (size_t i = 0; i < LENGTH(decoys); i++)
        decoys[i] = (uintptr_t)callback + 4;
    callback(RETURN_ADDRESS());
    NO_TAIL_CALL();
}

__attribute__((constructor, destructor)) static void notify(void)
{
    if (plugin_on_load_or_unload)
        plugin_on_load_or_unload();
    NO_TAIL_CALL();
}
