/* Finds a command, tells whether preloading will work on it, and runs it. */
#include "cli/launch.h"

#include "cli/cli.h"
#include "cli/machine.h"
#include "preload/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    /* As the shell has them. */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

int launch_cannot_run(const char *command, int error)
{
    cli_error("cannot run %s: %s", command, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
            (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}

static const char *explain_foreign(const char *path)
{
    static char text[128];
    snprintf(text, sizeof text, "it is for %s; use an unspool that was built for that",
             cli_file_machine(path));
    return text;
}

/* Says why the loader would not preload into the program at `path`, which becomes the interpreter's
 * if it is a script. Returns NULL if nothing is known to stand in the way. */
static const char *find_obstacle(char path[PATH_MAX])
{
    const struct own_program own = program_examine_own();
    enum preload_obstacle obstacle = program_find_obstacle(&own, AT_FDCWD, path);
    if (gains_privileges(path))
        return "it is setuid, setgid or has capabilities; run a copy that is not, or run as its "
               "owner";
    switch (obstacle) {
    case OBSTACLE_OTHER_MACHINE:
        return explain_foreign(path);
    case OBSTACLE_STATIC:
        return "it is statically linked; link it dynamically, or with libunspool";
    case OBSTACLE_OTHER_LOADER:
        return "it uses another C library; use an unspool that was built with that one";
    default:
        return NULL;
    }
}

/* Adds to a list with colons between. Returns false if there is no memory. */
static bool environment_append(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", value) < 0)
        return false;
    int result = setenv(name, joined, 1);
    free(joined);
    return result == 0;
}

static int preload(const char *library)
{
    char *found = cli_find_library(library);
    if (!found)
        return CLI_EXIT_FAILURE;
    int error = 0;
    if (strpbrk(found, ": "))
        error = cli_error("cannot preload %s: LD_PRELOAD takes no space or colon in a path; "
                          "install unspool elsewhere",
                          found);
    /* AddressSanitizer otherwise refuses to start behind any preloaded library. */
    else if (!environment_append("LD_PRELOAD", found) ||
             !environment_append("ASAN_OPTIONS", "verify_asan_link_order=0"))
        error = cli_error("out of memory");
    free(found);
    return error;
}

int launch_prepare(const char *command, const char *library)
{
    char path[PATH_MAX];
    int error = program_search(command, path);
    if (error)
        return launch_cannot_run(command, error);
    const char *obstacle = find_obstacle(path);
    if (obstacle)
        return cli_error("cannot preload into %s: %s", path, obstacle);
    return preload(library);
}

int launch_add_drop_in(void)
{
    static const char *const libraries[] = {
        DROP_IN_PREFIX ".so.8", DROP_IN_PREFIX "-generic.so", DROP_IN_PREFIX "-ptrace.so.0",
        DROP_IN_PREFIX "-coredump.so.0", DROP_IN_PREFIX "-setjmp.so.0"};
    int status = 0;
    for (size_t i = 0; status == 0 && i < sizeof libraries / sizeof *libraries; i++)
        status = preload(libraries[i]);
    return status;
}

int launch_become(char **argv)
{
    execvp(argv[0], argv);
    return launch_cannot_run(argv[0], errno);
}
