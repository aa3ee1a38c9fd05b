/* The command that is recorded. It waits at a gate until the samplers are ready for it. */
#ifndef UNSPOOL_CLI_RECORD_CHILD_H
#define UNSPOOL_CLI_RECORD_CHILD_H

#include <signal.h>

struct child {
    int pid;
    int gate;
};

/* Forks a child that will run `argv` with the signal mask `mask`. Returns 0 or an errno. */
int child_fork(struct child *child, char **argv, const sigset_t *mask);

/* Lets the child call exec. Returns 0, or the errno of that call after reaping the child. */
int child_release(const struct child *child);

/* Makes the child exit without running the command, and reaps it. */
void child_cancel(const struct child *child);

/* Dies of the signal that ended a child, if one did. Returns the child's exit code otherwise. */
int child_end_as(int status);

#endif
