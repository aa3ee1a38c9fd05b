/* The symbolizer as every subcommand wants it: demangling, debuginfod and warnings. */
#include "cli/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* Starts debuginfod-find with its output on `output`. Returns 0 or an errno value. */
static int debuginfod_spawn(char *build_id, int output, pid_t *child)
{
    char *arguments[] = {"debuginfod-find", "debuginfo", build_id, NULL};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;

    /* Our own input may be a stream of addresses, and "not found" is no news to the user. */
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error && !getenv("DEBUGINFOD_VERBOSE") && !getenv("DEBUGINFOD_PROGRESS"))
        error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!error)
        error = posix_spawnp(child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Reads to the end of the input, or of the buffer, and keeps the first line. */
static void first_line_read(int input, char *line, size_t size)
{
    size_t length = 0;
    while (length + 1 < size) {
        ssize_t count = read(input, line + length, size - 1 - length);
        if (count > 0)
            length += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    line[length] = '\0';
    line[strcspn(line, "\n")] = '\0';
}

static int debuginfod_find(void *unused, const uint8_t *build_id, size_t build_id_size, char *path,
                           size_t size)
{
    static bool unavailable;
    (void)unused;
    int ends[2];
    if (unavailable || build_id_size > UNSPOOL_BUILD_ID_MAX || pipe2(ends, O_CLOEXEC) != 0)
        return UNSPOOL_ERROR_NOT_FOUND;

    struct cli_build_id hex = cli_spell_build_id(build_id, build_id_size);
    pid_t child;
    int error = debuginfod_spawn(hex.text, ends[1], &child);
    close(ends[1]);
    first_line_read(ends[0], path, size);
    close(ends[0]);
    if (error) {
        unavailable = true;
        cli_error("warning: DEBUGINFOD_URLS is set, but debuginfod-find does not run: %s",
                  strerror(error));
        return UNSPOOL_ERROR_NOT_FOUND;
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    /* It prints a path only on success, and the library checks that file's build ID. */
    return path[0] ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}

void cli_symbolizer_options(unsigned flags, unspool_symbolizer_options *options)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    *options = (unspool_symbolizer_options){
        .size = sizeof *options,
        .flags = flags,
        .demangle = unspool_demangle_large,
        .find_debug_file = servers && servers[0] ? debuginfod_find : NULL,
        .warn = cli_warn,
    };
}
