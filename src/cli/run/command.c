/* `unspool run`: becomes a program, with the library that reports its crashes preloaded. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launch.h"
#include "os/file.h"
#include "os/system.h"
#include "preload/preload.h"

/* The file is made now, so that a mistake shows before the crash does, and is named absolutely,
 * since the program may change folder. */
static int set_output(const char *path)
{
    if (strcmp(path, "-") == 0)
        return cli_usage_error(&cli_run, "reports cannot go to standard output, which is the "
                                         "command's; give -o a file's name");
    int descriptor =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, OWNER_ONLY_MODE);
    if (descriptor < 0)
        return cli_error("cannot write reports to %s: %s", path, strerror(errno));
    close(descriptor);
    char absolute[2 * PATH_MAX];
    struct text text = text_over(absolute, sizeof absolute);
    int error = text_add_folder_of(&text, path);
    if (error)
        return cli_error("cannot write reports to %s: %s", path, unspool_error_text(error));
    text_add(&text, path);
    setenv(RUN_OUTPUT_VARIABLE, absolute, 1);
    return CLI_EXIT_OK;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"all-threads", no_argument, NULL, 'a'}, {"raw", no_argument, NULL, 'r'},
        {"full-names", no_argument, NULL, 'f'},  {"output", required_argument, NULL, 'o'},
        {"all-frames", no_argument, NULL, 'p'},  {"libunwind", no_argument, NULL, 'u'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    const char *output = NULL;
    bool replaces_libunwind = false;
    for (int option; (option = getopt_long(argc, argv, "+:ao:h", options, NULL)) != -1;) {
        if (option == 'a' || option == 'r')
            setenv(option == 'a' ? RUN_ALL_THREADS_VARIABLE : RUN_RAW_VARIABLE, "1", 1);
        else if (option == 'f')
            setenv(RUN_FULL_NAMES_VARIABLE, "1", 1);
        else if (option == 'p')
            setenv(RUN_ALL_FRAMES_VARIABLE, "1", 1);
        else if (option == 'u')
            replaces_libunwind = true;
        else if (option == 'o')
            output = optarg;
        else
            return option == 'h' ? cli_help(&cli_run) : cli_option_error(&cli_run, option, argv);
    }
    if (optind == argc)
        return cli_usage_error(&cli_run, "name a command to run");

    int status = launch_prepare(argv[optind], "unspool/libunspool-run.so");
    if (status == 0 && replaces_libunwind)
        status = launch_add_drop_in();
    if (status == 0 && output)
        status = set_output(output);
    return status != 0 ? status : launch_become(argv + optind);
}

const struct cli_command cli_run = {
    .name = "run",
    .summary = "Run a program with reports of crashes and uncaught exceptions",
    .help =
        "Usage: unspool run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
        "Runs COMMAND and ends as it does. If it or a program that it starts crashes, a\n"
        "report gives the signal, the stack, and where an uncaught C++ exception was thrown.\n"
        "\n"
        "  -a, --all-threads  also show the stacks of the other threads\n"
        "      --all-frames   also show CPython's own frames between Python frames\n"
        "      --full-names   do not shorten long C++ and Rust names\n"
        "      --libunwind    replace libunwind with the drop-in, whatever the program's RPATH;\n"
        "                     with UNSPOOL_VERBOSE=1, each process that uses it says so\n"
        "  -o, --output FILE  append reports to FILE instead of standard error\n"
        "      --raw          write raw frames, for `unspool fix`\n"
        "  -h, --help         show this help\n"
        "\n"
        "Example:\n"
        "  unspool run --all-threads -- ./server --port 8080\n",
    .run = run,
};
