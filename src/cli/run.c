/* `unspool run`: becomes a program, with the library that reports its crashes preloaded. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/preload/preload.h"

/* The file is made now, so that a mistake shows before the crash does, and is named absolutely,
 * since the program may change folder. */
static int set_output(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0666);
    char *folder = descriptor >= 0 && path[0] != '/' ? getcwd(NULL, 0) : NULL;
    char *absolute = NULL;
    if (descriptor < 0 ||
        asprintf(&absolute, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0)
        cli_error("cannot write reports to %s: %s", path, strerror(errno));
    else
        setenv(RUN_OUTPUT_VARIABLE, absolute, 1);
    int status = absolute ? CLI_EXIT_OK : CLI_EXIT_FAILURE;
    if (descriptor >= 0)
        close(descriptor);
    free(absolute);
    free(folder);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"all-threads", no_argument, NULL, 'a'},
        {"raw", no_argument, NULL, 'r'},
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *output = NULL;
    for (int option; (option = getopt_long(argc, argv, "+:ao:h", options, NULL)) != -1;) {
        if (option == 'a' || option == 'r')
            setenv(option == 'a' ? RUN_ALL_THREADS_VARIABLE : RUN_RAW_VARIABLE, "1", 1);
        else if (option == 'o')
            output = optarg;
        else
            return option == 'h' ? cli_help(&cli_run) : cli_option_error(&cli_run, option, argv);
    }
    if (optind == argc)
        return cli_usage_error(&cli_run, "name a command to run");

    int status = launch_prepare(argv[optind], "unspool/libunspool-run.so");
    if (status == 0 && output)
        status = set_output(output);
    return status != 0 ? status : launch_become(argv + optind);
}

const struct cli_command cli_run = {
    .name = "run",
    .summary = "Run a program with reports of crashes and uncaught exceptions",
    .help = "Usage: unspool run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
            "Runs COMMAND and ends as it does. If it or a program that it starts crashes, a\n"
            "report gives the signal, the stack, and where an uncaught C++ exception was thrown.\n"
            "\n"
            "  -a, --all-threads  also show the stacks of the other threads\n"
            "  -o, --output FILE  append reports to FILE instead of standard error\n"
            "      --raw          write raw frames, for `unspool fix`\n"
            "  -h, --help         show this help\n"
            "\n"
            "Example:\n"
            "  unspool run --all-threads -- ./server --port 8080\n",
    .run = run,
};
