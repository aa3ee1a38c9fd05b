/* Forks the command, and holds it back until it is told to go. One socket carries the word to go,
 * and then the error of exec, or closes when that succeeds. */
#include "cli/record/child.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_SIGNAL_BASE = 128 /* As the shell has it. */
};

int child_fork(struct child *child, char **argv, const sigset_t *mask)
{
    int ends[2], error = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    /* With SIGCHLD ignored there would be no status to wait for. */
    void (*inherited)(int) = signal(SIGCHLD, SIG_DFL);
    *child = (struct child){fork(), ends[0]};
    if (child->pid == 0) {
        close(ends[0]);
        if (read(ends[1], &error, sizeof error) == sizeof error) {
            signal(SIGCHLD, inherited);
            sigprocmask(SIG_SETMASK, mask, NULL);
            /* Unlike posix_spawnp, this gives a script with no "#!" to the shell. */
            execvp(argv[0], argv);
            error = errno;
            send(ends[1], &error, sizeof error, MSG_NOSIGNAL);
        }
        _exit(EXIT_FAILURE);
    }
    if (child->pid < 0) {
        error = errno;
        close(ends[0]);
    }
    close(ends[1]);
    return error;
}

int child_release(const struct child *child)
{
    int error = 0;
    send(child->gate, &error, sizeof error, MSG_NOSIGNAL);
    if (read(child->gate, &error, sizeof error) > 0)
        child_cancel(child);
    else
        close(child->gate);
    return error;
}

void child_cancel(const struct child *child)
{
    close(child->gate);
    waitpid(child->pid, NULL, 0);
}

int child_end_as(int status)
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
