/* libunspool-ring: feeds the ring from code that was compiled with -finstrument-functions. */
#include "unspool/ring.h"

#define HOOK __attribute__((visibility("default"), no_instrument_function))

HOOK void __cyg_profile_func_enter(void *function, void *site);
HOOK void __cyg_profile_func_exit(void *function, void *site);

void __cyg_profile_func_enter(void *function, void *site)
{
    (void)site;
    unspool_ring_note_function(function);
}

/* Returns are not kept, but musl has no such function to fall back on. */
void __cyg_profile_func_exit(void *function, void *site)
{
    (void)function;
    (void)site;
}
