/* Jumps from a nested crash handler back into the first. */
#include "crash/guard.h"

#include "os/system.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

static sigjmp_buf way_out;
static atomic_int guarded_thread;
static uint64_t unguarded_mask;

bool crash_guard_run(uint64_t catchable, void (*job)(void *), void *data)
{
    volatile bool has_finished = false;
    if (sigsetjmp(way_out, 0) == 0) {
        atomic_store(&guarded_thread, system_thread_id());
        system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &catchable, &unguarded_mask, sizeof catchable);
        job(data);
        has_finished = true;
    }
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &unguarded_mask, NULL, sizeof unguarded_mask);
    atomic_store(&guarded_thread, 0);
    return has_finished;
}

void crash_guard_catch(void)
{
    if (atomic_load(&guarded_thread) == system_thread_id())
        siglongjmp(way_out, 1);
}
