/* The unspool command: picks a subcommand and runs it. */
#include <getopt.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/cli.h"
#include "unspool/base.h"

static const struct cli_command *const commands[] = {
    &cli_stack, &cli_run, &cli_record, &cli_report, &cli_addr2line, &cli_fix, &cli_cfi,
};
enum {
    COMMAND_COUNT = sizeof commands / sizeof commands[0]
};

static const struct cli_command *command_find(const char *name)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return strcmp(name, FIX_STACKS_NAME) == 0 ? &cli_fix : NULL;
}

static void overview_print(FILE *stream)
{
    fputs("Usage: unspool COMMAND [ARGUMENT...]\n\nCommands:\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nOptions:\n"
          "  --help     Show this text; after a command, that command's\n"
          "  --version  Show the version\n"
          "\nExample:\n"
          "  unspool stack 4312\n",
          stream);
}

static int command_run(const struct cli_command *command, int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--help") == 0)
        return cli_help(command);
    opterr = 0;
    return command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
    /* Tools such as perf run "addr2line" from PATH, and Firefox's scripts run "fix-stacks".
     * A link of either name stands in for that tool. */
    const struct cli_command *alias = argc > 0 ? command_find(path_last_name(argv[0])) : NULL;
    if (alias == &cli_addr2line || (alias && strcmp(path_last_name(argv[0]), FIX_STACKS_NAME) == 0))
        return command_run(alias, argc, argv);

    if (argc < 2) {
        overview_print(stderr);
        return CLI_EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0) {
        printf("unspool %s\n", unspool_version());
        return CLI_EXIT_OK;
    }
    bool help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (help && argc == 2) {
        overview_print(stdout);
        return CLI_EXIT_OK;
    }
    if (help)
        name = argv[2];

    const struct cli_command *command = command_find(name);
    if (!command)
        return cli_usage_error(NULL, "no command '%s'", name);
    return help ? cli_help(command) : command_run(command, argc - 1, argv + 1);
}

/* SIGPIPE is left as inherited, for the programs that we run. Where it is ignored, a write fails
 * instead, and errno may have changed since. */
static bool reader_has_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) == 1 && output.revents & (POLLERR | POLLHUP);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    int error = cli_flush();
    if (error && !reader_has_left())
        return cli_error("cannot write to standard output: %s", strerror(error));
    return status;
}
