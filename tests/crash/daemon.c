/* A program that treats its descriptors, root and children as daemons do, in the way that its first
 * argument names. With LINKED it installs the crash handler itself. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LINKED
#include "unspool/crash.h"
#endif

/* NOLINTBEGIN(clang-analyzer-*): it is meant to die. */
static int *volatile nowhere;

static __attribute__((noinline)) int fault(void)
{
    return *nowhere; /* @fault */
}

static int open_log(void)
{
    return open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
}

static int start(const char *call, char **command)
{
    pid_t child;
    int status = -1;
    if (strcmp(call, "system") == 0)
        return system(command[0]) != 0; /* NOLINT(cert-env33-c) */
    if (strcmp(call, "posix_spawn") == 0 &&
        posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0)
        wait(&status);
    if (strcmp(call, "posix_spawnp") == 0 &&
        posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0)
        wait(&status);
    if (strcmp(call, "execve") == 0)
        execve(command[0], command, environ);
    if (strcmp(call, "execv") == 0)
        execv(command[0], command);
    if (strcmp(call, "execvp") == 0)
        execvp(command[0], command);
    if (strcmp(call, "execvpe") == 0)
        execvpe(command[0], command, environ);
    if (strcmp(call, "execl") == 0)
        execl(command[0], command[0], "one", NULL);
    if (strcmp(call, "execle") == 0)
        execle(command[0], command[0], "one", NULL, environ);
    if (strcmp(call, "execlp") == 0)
        execlp(command[0], command[0], "one", NULL);
    if (strcmp(call, "fexecve") == 0)
        fexecve(open(command[0], O_RDONLY), command, environ);
    return status != 0;
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    if (argc > 2)
        return start(way, argv + 2);
#ifdef LINKED
    unspool_crash_install(NULL);
    if (strcmp(way, "announced") == 0)
        unspool_crash_set_descriptor(dup2(open_log(), STDERR_FILENO));
#endif
    if (strcmp(way, "data_after_log") == 0 && (!freopen("errors", "a", stderr) || fclose(stderr)))
        return 91;
    if (strcmp(way, "data_after_open_log") == 0 && !freopen("errors", "a", stderr))
        return 91;
    if (strstr(way, "data")) {
        close(STDERR_FILENO);
        if (strcmp(way, "data_in_old_inode") == 0)
            unlink("errors");
        int flags = strcmp(way, "data") == 0 || strcmp(way, "data_for_child") == 0
                        ? O_RDWR
                        : O_WRONLY | O_APPEND;
        if (open("data", flags | O_CREAT, 0600) != STDERR_FILENO)
            return 90;
        if (strcmp(way, "data_on_both") == 0 && (close(STDOUT_FILENO) || dup(STDERR_FILENO) < 0))
            return 90;
    }
    if (strcmp(way, "data_for_child") == 0 && pwrite(STDERR_FILENO, "rows", 4, 0) == 4)
        execl(argv[0], argv[0], "plain", NULL);
    if (strcmp(way, "data_put_back") == 0) {
        int saved = dup(STDERR_FILENO);
        dup2(open("/dev/null", O_RDWR), STDERR_FILENO);
        dup2(saved, STDERR_FILENO);
    }
    if (strcmp(way, "put_back") == 0) {
        int saved = dup(STDERR_FILENO);
        dup2(open_log(), STDERR_FILENO);
        dup2(saved, STDERR_FILENO);
    }
    if (strcmp(way, "reopened") == 0 && (close(STDERR_FILENO) || open_log() != STDERR_FILENO))
        return 90;
    if (strcmp(way, "second_writer") == 0 && write(open("errors", O_WRONLY), "rows\n", 5) != 5)
        return 90;
    if (strcmp(way, "dup2") == 0 || strcmp(way, "reopened") == 0)
        dup2(open_log(), STDERR_FILENO);
    if (strcmp(way, "null") == 0)
        dup2(open("/dev/null", O_RDWR), STDERR_FILENO);
    if (strcmp(way, "freopen") == 0 && !freopen("log", "a", stderr))
        return 91;
    if (strcmp(way, "vfork") == 0 && vfork() == 0)
        _exit(dup2(open_log(), STDERR_FILENO));
    if (strcmp(way, "chroot") == 0 && (chroot("jail") != 0 || chdir("/") != 0))
        return 92;
    return fault() + 1;
}
/* NOLINTEND(clang-analyzer-*) */
