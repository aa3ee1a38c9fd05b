/* Finds a command, tells whether preloading will work on it, and runs it. */
#include "cli/launch.h"

#include "cli/cli.h"
#include "cli/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    /* As the shell has them. */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    /* As the kernel has them. */
    SCRIPT_LINE_MAX = 256,
    SCRIPT_NESTING_MAX = 5
};

/* Keeps the library's constructor from starting an event log for this process. */
const bool unspool_is_launcher = true;

struct program {
    union {
        ElfW(Ehdr) header;
        char text[SCRIPT_LINE_MAX + 1];
    } start;
    char loader[PATH_MAX]; /* "" if it has none. */
};

static int cannot_run(const char *command, int error)
{
    cli_error("cannot run %s: %s", command, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Searches as execvp does. Returns 0 or an errno. */
static int find_program(const char *command, char path[PATH_MAX])
{
    if (!*command)
        return ENOENT;
    const char *folders = getenv("PATH");
    if (strchr(command, '/'))
        folders = "";
    else if (!folders)
        folders = "/bin:/usr/bin";
    int error = ENOENT;
    do {
        struct stat status;
        int length = (int)strcspn(folders, ":");
        int size =
            snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", command);
        if (size < PATH_MAX && stat(path, &status) == 0) {
            if (S_ISREG(status.st_mode) && access(path, X_OK) == 0)
                return 0;
            error = EACCES;
        }
        folders += length;
    } while (*folders++);
    return error;
}

/* Reads the start of a file, and its PT_INTERP if it is an ELF file of our class. */
static void program_read(struct program *program, const char *path)
{
    memset(program, 0, sizeof *program);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    const ElfW(Ehdr) *header = &program->start.header;
    bool is_elf = read(descriptor, program->start.text, SCRIPT_LINE_MAX) > 0 &&
                  memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
    ElfW(Phdr) segment;
    for (size_t i = 0; is_elf && i < header->e_phnum; i++) {
        off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(descriptor, &segment, sizeof segment, offset) != sizeof segment ||
            (segment.p_type == PT_INTERP &&
             pread(descriptor, program->loader, PATH_MAX - 1, (off_t)segment.p_offset) > 0))
            break;
    }
    close(descriptor);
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
    struct program ours, theirs;
    program_read(&theirs, path);
    for (int i = 0; i < SCRIPT_NESTING_MAX && strncmp(theirs.start.text, "#!", 2) == 0; i++) {
        const char *name = theirs.start.text + 2 + strspn(theirs.start.text + 2, " \t");
        snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
        program_read(&theirs, path);
    }
    if (gains_privileges(path))
        return "it is setuid, setgid or has capabilities; run a copy that is not, or run as its "
               "owner";
    program_read(&ours, "/proc/self/exe");
    if (memcmp(theirs.start.text, ELFMAG, SELFMAG) != 0 || !ours.loader[0])
        return NULL;
    if (theirs.start.header.e_ident[EI_CLASS] != ours.start.header.e_ident[EI_CLASS] ||
        theirs.start.header.e_machine != ours.start.header.e_machine)
        return explain_foreign(path);
    if (!theirs.loader[0] && strcmp(basename(path), basename(ours.loader)) != 0)
        return "it is statically linked; link it dynamically, or with libunspool";
    if (theirs.loader[0] && strcmp(basename(theirs.loader), basename(ours.loader)) != 0)
        return "it uses another C library; use an unspool that was built with that one";
    return NULL;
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

int launch_prepare(const char *command, const char *library)
{
    char path[PATH_MAX];
    int error = find_program(command, path);
    if (error)
        return cannot_run(command, error);
    const char *obstacle = find_obstacle(path);
    if (obstacle)
        return cli_error("cannot preload into %s: %s", path, obstacle);
    char *found = cli_find_library(library);
    if (!found)
        return CLI_EXIT_FAILURE;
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

int launch_become(char **argv)
{
    execvp(argv[0], argv);
    return cannot_run(argv[0], errno);
}

/* Unlike posix_spawnp, execvp gives a script with no "#!" to the shell. The pipe carries its error,
 * or closes when it succeeds. Returns 0 or an errno. */
static int spawn(char **argv, const sigset_t *mask, pid_t *child)
{
    int ends[2], error = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    if ((*child = fork()) == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        error = errno;
        _exit(write(ends[1], &error, sizeof error) < 0 ? EXIT_CANNOT_RUN : 0);
    }
    if (*child < 0)
        error = errno;
    close(ends[1]);
    if (!error && read(ends[0], &error, sizeof error) > 0)
        waitpid(*child, NULL, 0);
    close(ends[0]);
    return error;
}

int launch_and_wait(char **argv, int *status)
{
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set, inherited;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
        sigaddset(&set, watched[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, &inherited);

    pid_t child = -1, ended;
    int error = spawn(argv, &inherited, &child);
    if (error)
        return cannot_run(argv[0], error);
    while ((ended = waitpid(child, status, WNOHANG)) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(&set, &info);
        /* What the terminal sends has reached the child too. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL && info.si_pid != child)
            kill(child, number);
    }
    return ended == child ? 0 : cli_error("lost track of %s: %s", argv[0], strerror(errno));
}

int launch_end_as(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* A core of ours would replace the child's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int number = WTERMSIG(status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    return EXIT_SIGNAL_BASE + number;
}
