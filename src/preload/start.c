/* Starts the library, before the constructor of any other. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/preload.h"
#include "unspool/python.h"

/* Reports are written one at a time. The reader is never closed: a program that survives the signal
 * may be walking in any thread. */
static void find_python(void *unused)
{
    static unspool_python *python;
    (void)unused;
    if (python)
        unspool_python_refresh(python);
    else
        unspool_python_open(unspool_space_local(), &python);
}

static void start(void)
{
    const struct own_program program = program_examine_own();
    exec_prepare(&program);
    follow_prepare();
    signals_prepare();
    dlerror(); /* The program must not hear of a function that we looked for in vain. */

    /* Go builds position-independent programs that use the loader and no library. They replace the
     * thread pointer, and pass signals on to the handler that they found, which then has no errno.
     */
    if (!program.needs_libraries)
        return;
    const unspool_crash_options options = {
        .size = sizeof options,
        .flags = (secure_getenv(RUN_RAW_VARIABLE) ? UNSPOOL_CRASH_RAW : 0U) |
                 (secure_getenv(RUN_ALL_THREADS_VARIABLE) ? UNSPOOL_CRASH_ALL_THREADS : 0U) |
                 (secure_getenv(RUN_FULL_NAMES_VARIABLE) ? UNSPOOL_CRASH_FULL_NAMES : 0U) |
                 (secure_getenv(RUN_ALL_FRAMES_VARIABLE) ? UNSPOOL_CRASH_PLUMBING : 0U),
        .path = secure_getenv(RUN_OUTPUT_VARIABLE),
        .hook = throws_report,
        .prepare = find_python,
    };
    signals_install(&options);
}

/* Constructors run one at a time. The C library is ready once it has set `environ`. */
__attribute__((constructor)) static void start_once(void)
{
    static bool has_started;
    if (has_started || !environ)
        return;
    has_started = true;
    int saved_errno = errno;
    start();
    errno = saved_errno;
}

/* glibc runs a preloaded library's constructors after those of the program's own libraries. But
 * each library's _init first calls this hook for gprof, if anything defines it. Linking with
 * "-z initfirst" would be too early: ahead of the C library, and of the sanitizers. */
INTERPOSED void before_constructors(void) __asm__("__gmon_start__");

void before_constructors(void)
{
    start_once();
}
