/* Keeps this library out of LD_PRELOAD for a child that could not load it.
 *
 * A loader of another C library fails to start such a child, and one for another machine prints an
 * error. A static child would pass the variable on to its own children, unseen by us.
 *
 * All of this may run in a child of vfork or in a signal handler, so it allocates on the stack. */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "preload/preload.h"

static const char preload_prefix[] = "LD_PRELOAD=";
static const char *library_path; /* As LD_PRELOAD has it. NULL until we have started. */
static struct own_program own;

enum start_kind {
    BY_EXECVE,
    BY_EXECVPE,
    BY_FEXECVE,
    BY_EXECVEAT,
    BY_SPAWN,
    BY_SPAWNP,
    START_KINDS
};

/* The arguments of any call that starts a program, but for its environment. */
struct start {
    enum start_kind kind;
    int folder;
    const char *path;
    char *const *arguments;
    int flags;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

typedef int execveat_function(int, const char *, char *const *, char *const *, int);

static void *real_function(enum start_kind kind)
{
    static const char *const names[START_KINDS] = {"execve",   "execvpe",     "fexecve",
                                                   "execveat", "posix_spawn", "posix_spawnp"};
    static _Atomic(void *) found[START_KINDS];
    return next_definition(&found[kind], names[kind]);
}

static int start_with(const struct start *start, char *const *environment)
{
    void *real = real_function(start->kind);
    if (!real) {
        errno = ENOSYS;
        return -1;
    }
    switch (start->kind) {
    case BY_FEXECVE:
        return ((__typeof__(fexecve) *)real)(start->folder, start->arguments, environment);
    case BY_EXECVEAT:
        return ((execveat_function *)real)(start->folder, start->path, start->arguments,
                                           environment, start->flags);
    case BY_SPAWN:
    case BY_SPAWNP:
        return ((__typeof__(posix_spawn) *)real)(start->child, start->path, start->actions,
                                                 start->attributes, start->arguments, environment);
    default:
        return ((__typeof__(execve) *)real)(start->path, start->arguments, environment);
    }
}

static bool preloads_us(const char *variable)
{
    return library_path && strncmp(variable, preload_prefix, sizeof preload_prefix - 1) == 0 &&
           strstr(variable, library_path);
}

static bool is_own_entry(const char *entry, size_t length)
{
    return (length == strlen(library_path) && memcmp(entry, library_path, length) == 0) ||
           memmem(entry, length, DROP_IN_PREFIX, strlen(DROP_IN_PREFIX));
}

/* Takes our entries out of the variable, in place. Returns false if no other is left. */
static bool drop_own_entries(char *variable)
{
    char *const first = variable + sizeof preload_prefix - 1;
    char *kept_end = first;
    for (const char *entry = first; *entry;) {
        size_t length = strcspn(entry, ": ");
        size_t whole = length + (entry[length] != '\0');
        if (!is_own_entry(entry, length)) {
            memmove(kept_end, entry, whole);
            kept_end += whole;
        }
        entry += whole;
    }
    kept_end -= kept_end > first && strchr(": ", kept_end[-1]);
    *kept_end = '\0';
    return kept_end > first;
}

static __attribute__((noinline)) bool child_can_load_us(const struct start *start)
{
    char path[PATH_MAX];
    if (start->kind == BY_EXECVPE || start->kind == BY_SPAWNP) {
        if (program_search(start->path, path) != 0)
            return false;
    } else if (strlen(start->path) < sizeof path) {
        memcpy(path, start->path, strlen(start->path) + 1);
    } else {
        return false;
    }
    /* After a chroot or a change of user, the library may be out of reach. */
    return access(library_path, R_OK) == 0 &&
           program_find_obstacle(&own, start->folder, path) == OBSTACLE_NONE;
}

static int start_without_us(const struct start *start, char *const *environment, size_t count,
                            size_t position)
{
    const size_t variable_size = strlen(environment[position]) + 1;
    char *variable = alloca(variable_size);
    char **copy = alloca((count + 1) * sizeof *copy);
    memcpy(variable, environment[position], variable_size);
    memcpy(copy, environment, (count + 1) * sizeof *copy);
    copy[position] = variable;
    if (!drop_own_entries(variable))
        memmove(&copy[position], &copy[position + 1], (count - position) * sizeof *copy);
    return start_with(start, copy);
}

static int start_child(struct start start, char *const *environment)
{
    size_t count = 0;
    size_t position = SIZE_MAX;
    for (; environment && environment[count]; count++)
        position = preloads_us(environment[count]) ? count : position;
    if (position == SIZE_MAX || !start.path)
        return start_with(&start, environment);
    /* Reading a file is a cancellation point, and exec is none. */
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool can_load = child_can_load_us(&start);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return can_load ? start_with(&start, environment)
                    : start_without_us(&start, environment, count, position);
}

static int exec_array(enum start_kind kind, const char *path, char *const *arguments,
                      char *const *environment)
{
    return start_child((struct start){kind, AT_FDCWD, path, .arguments = arguments}, environment);
}

static int exec_list(enum start_kind kind, const char *path, const char *first, va_list rest,
                     bool ends_in_environment)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_array(kind, path, arguments, ends_in_environment ? va_arg(rest, char **) : environ);
}

/* The C library's own calls among these do not come through the symbol table, so each is replaced.
 * system and popen need not be: their child is the shell, which comes through here in its turn.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_array(BY_EXECVE, path, arguments, environment);
}

INTERPOSED int execv(const char *path, char *const arguments[])
{
    return exec_array(BY_EXECVE, path, arguments, environ);
}

INTERPOSED int execvpe(const char *command, char *const arguments[], char *const environment[])
{
    return exec_array(BY_EXECVPE, command, arguments, environment);
}

INTERPOSED int execvp(const char *command, char *const arguments[])
{
    return exec_array(BY_EXECVPE, command, arguments, environ);
}

#define DEFINE_EXEC_LIST(name, kind, ends_in_environment)                                          \
    INTERPOSED int name(const char *path, const char *first, ...)                                  \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(kind, path, first, rest, ends_in_environment);                      \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, BY_EXECVE, false)
DEFINE_EXEC_LIST(execle, BY_EXECVE, true)
DEFINE_EXEC_LIST(execlp, BY_EXECVPE, false)

INTERPOSED int fexecve(int file, char *const arguments[], char *const environment[])
{
    return start_child((struct start){BY_FEXECVE, file, "", .arguments = arguments}, environment);
}

/* Older C libraries do not declare it. */
INTERPOSED execveat_function exec_in_folder __asm__("execveat");

int exec_in_folder(int folder, const char *path, char *const *arguments, char *const *environment,
                   int flags)
{
    return start_child((struct start){BY_EXECVEAT, folder, path, arguments, .flags = flags},
                       environment);
}

INTERPOSED int posix_spawn(pid_t *child, const char *path,
                           const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const environment[])
{
    return start_child(
        (struct start){BY_SPAWN, AT_FDCWD, path, arguments, 0, child, actions, attributes},
        environment);
}

INTERPOSED int posix_spawnp(pid_t *child, const char *command,
                            const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const arguments[],
                            char *const environment[])
{
    return start_child(
        (struct start){BY_SPAWNP, AT_FDCWD, command, arguments, 0, child, actions, attributes},
        environment);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void exec_prepare(const struct own_program *program)
{
    for (enum start_kind kind = 0; kind < START_KINDS; kind++)
        real_function(kind);
    Dl_info library;
    if (!dladdr(&own, &library))
        return;
    own = *program;
    library_path = library.dli_fname;
    /* Go starts its children by raw system calls, with the strings that it was started with. */
    for (char **variable = environ; own.is_go && *variable; variable++) {
        if (preloads_us(*variable))
            drop_own_entries(*variable);
    }
}
