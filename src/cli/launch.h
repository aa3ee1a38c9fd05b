/* Runs a program with one of our libraries preloaded. */
#ifndef UNSPOOL_CLI_LAUNCH_H
#define UNSPOOL_CLI_LAUNCH_H

/* Checks that `command` can be run and that the loader will preload into it, then adds `library`,
 * named as for cli_find_library, to LD_PRELOAD. Returns 0, or an exit code after a message. */
int launch_prepare(const char *command, const char *library);

/* Executes the command in this process. Returns only on failure: an exit code, after a message. */
int launch_become(char **argv);

/* Runs the command, passes signals on to it, and waits. Returns 0 and sets `*status` as waitpid
 * does, or an exit code after a message. */
int launch_and_wait(char **argv, int *status);

/* Dies of the signal that ended a child, if one did. Returns the child's exit code otherwise. */
int launch_end_as(int status);

#endif
