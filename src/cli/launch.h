/* Runs a program with one of our libraries preloaded. */
#ifndef UNSPOOL_CLI_LAUNCH_H
#define UNSPOOL_CLI_LAUNCH_H

/* Checks that `command` can be run and that the loader will preload into it, then adds `library`,
 * named as for cli_find_library, to LD_PRELOAD. Returns 0, or an exit code after a message. */
int launch_prepare(const char *command, const char *library);

/* Adds the libunwind drop-in to LD_PRELOAD. A library that is already loaded answers to its soname,
 * so this wins over any RPATH. Returns as launch_prepare does. */
int launch_add_drop_in(void);

/* Executes the command in this process. Returns only on failure: an exit code, after a message. */
int launch_become(char **argv);

/* Says why exec failed with the errno `error`. Returns the exit code that a shell would. */
int launch_cannot_run(const char *command, int error);

#endif
