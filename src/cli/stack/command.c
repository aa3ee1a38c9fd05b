/* `unspool stack`: its options, and what it says when it cannot read its target. */
#include "cli/cli.h"
#include "cli/machine.h"
#include "cli/symbols.h"
#include "os/proc/procfs.h"
#include "unspool/print.h"
#include "unspool/python.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_MAX_FRAMES = 1 << 24
};

struct stack_request {
    int process;
    const char *core;
    cli_folders folders; /* From --local. */
    unspool_space_options space;
    unspool_threads_options threads;
    uint64_t max_frames;
    unsigned print_flags;
};

/* A tracer may hold any one of the threads. Returns its ID, or 0. */
static int find_tracer(void *unused, int id)
{
    (void)unused;
    struct task_status status;
    return procfs_read_status(id, &status) == 0 ? status.tracer : 0;
}

static int report_tracer(int process)
{
    int tracer = procfs_list_threads(process, find_tracer, NULL);
    if (tracer <= 0)
        return cli_error("cannot attach to %d: already traced by another process", process);
    char name[sizeof((unspool_thread){0}.name)];
    procfs_read_name(tracer, name, sizeof name);
    return cli_error("cannot attach to %d: already traced by %d (%s)", process, tracer, name);
}

static const char *explain_absence(const struct stack_request *request)
{
    struct task_status status;
    if (procfs_read_status(request->process, &status) != 0)
        return "no such process";
    /* The main thread is a zombie from its own exit on, while the others may live. */
    if (request->threads.only_thread && status.thread_count != 1)
        return "it has no such thread";
    if (status.has_exited)
        return "it is a zombie, which has exited and has no stack";
    if (!status.has_memory)
        return "it is a kernel thread, which has no user stack";
    return request->threads.only_thread ? "it has no such thread" : "it is exiting";
}

static int report_process_error(const struct stack_request *request, int error)
{
    const char *cause = cli_file_error_text(procfs_path(request->process, "exe").text, error);
    if (error == UNSPOOL_ERROR_BUSY)
        return report_tracer(request->process);
    if (error == UNSPOOL_ERROR_NO_PROCESS)
        cause = explain_absence(request);
    else if (error == UNSPOOL_ERROR_PERMISSION && request->process == getpid())
        cause = "a process cannot trace itself";
    else if (error == UNSPOOL_ERROR_PERMISSION)
        cause = "permission denied; run as its user or with CAP_SYS_PTRACE, and check "
                "kernel.yama.ptrace_scope";
    return cli_error("cannot attach to %d: %s", request->process, cause);
}

static int report_core_error(const char *path, int error)
{
    const char *cause = cli_file_error_text(path, error);
    if (error == UNSPOOL_ERROR_NOT_FOUND)
        cause = "no such file";
    else if (error == UNSPOOL_ERROR_BAD_ELF)
        cause = "not a core file, or its ELF header is damaged";
    else if (error == UNSPOOL_ERROR_BAD_DATA)
        cause = "an ELF file, but not a core file";
    else if (error == UNSPOOL_ERROR_NO_PROCESS)
        cause = "the core file holds no thread's registers";
    return cli_error("cannot read %s: %s", path, cause);
}

static int report_error(const struct stack_request *request, int error)
{
    return request->core ? report_core_error(request->core, error)
                         : report_process_error(request, error);
}

static int print_line(void *unused, const char *line)
{
    (void)unused;
    bool is_heading = strncmp(line, "Thread", strlen("Thread")) == 0;
    if (is_heading)
        cli_set_style(stdout, CLI_BOLD);
    fputs(line, stdout);
    if (is_heading)
        cli_set_style(stdout, CLI_PLAIN);
    putchar('\n');
    return 0;
}

static int print_stacks(const struct stack_request *request, unspool_space *space,
                        const unspool_threads *threads)
{
    unspool_symbolizer *symbolizer = NULL;
    unspool_symbolizer_options options;
    cli_symbolizer_options(0, &options);
    int error = unspool_symbolizer_open(space, &options, &symbolizer);
    if (!error)
        error = unspool_format_threads(threads, symbolizer, request->print_flags,
                                       (size_t)request->max_frames, print_line, NULL);
    unspool_symbolizer_close(symbolizer);
    return error ? cli_error("cannot print the stacks: %s", unspool_error_text(error))
                 : CLI_EXIT_OK;
}

static int serve_request(const struct stack_request *request)
{
    unspool_space *space;
    int error = request->core
                    ? unspool_space_open_core(request->core, &request->space, &space)
                    : unspool_space_open_process(request->process, &request->space, &space);
    if (error)
        return report_error(request, error);
    unspool_threads *threads = NULL;
    unspool_python *python = NULL;
    for (size_t i = 0; !error && i < request->folders.count; i++)
        error = unspool_space_add_debug_folder(space, request->folders.items[i]);
    if (!error && !(request->print_flags & UNSPOOL_PRINT_RAW))
        error = unspool_python_open(space, &python);
    if (!error)
        error = unspool_threads_open(space, &request->threads, &threads);
    int status = error ? report_error(request, error) : print_stacks(request, space, threads);
    unspool_threads_close(threads);
    unspool_python_close(python);
    unspool_space_close(space);
    return status;
}

static bool parse_id(const char *text, int *id)
{
    *id = (int)cli_parse_positive(text, INT_MAX);
    return *id != 0;
}

static int check_path(const char *path)
{
    if (!path || access(path, R_OK) == 0)
        return CLI_EXIT_OK;
    return cli_error("cannot read %s: %s", path, strerror(errno));
}

static int take_operands(struct stack_request *request, int count, char **operands)
{
    if (count != (request->core ? 0 : 1))
        return cli_usage_error(&cli_stack, "give one process ID, or --core FILE");
    if (!request->core && !parse_id(operands[0], &request->process))
        return cli_usage_error(&cli_stack, "'%s' is not a process ID", operands[0]);
    if (!request->core && request->space.executable)
        return cli_usage_error(&cli_stack, "--exe needs --core");
    if (request->core && request->threads.only_thread)
        return cli_usage_error(&cli_stack, "--thread needs a live process");
    int status = check_path(request->space.executable);
    return status ? status : check_path(request->space.sysroot);
}

static int run_stack(int argc, char **argv)
{
    static const struct option options[] = {
        {"raw", no_argument, NULL, 'r'},
        {"json", no_argument, NULL, 'j'},
        {"all-frames", no_argument, NULL, 'a'},
        {"core", required_argument, NULL, 'c'},
        {"exe", required_argument, NULL, 'e'},
        {"sysroot", required_argument, NULL, 's'},
        {"local", required_argument, NULL, 'l'},
        {"thread", required_argument, NULL, 't'},
        {"max-frames", required_argument, NULL, 'n'},
        {"full-names", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct stack_request request = {
        .space = {.size = sizeof request.space, .warn = cli_warn},
        .threads = {.size = sizeof request.threads},
    };
    for (int option; (option = getopt_long(argc, argv, ":hl:n:", options, NULL)) != -1;) {
        switch (option) {
        case 'r':
            request.print_flags |= UNSPOOL_PRINT_RAW;
            break;
        case 'j':
            request.print_flags |= UNSPOOL_PRINT_JSON;
            break;
        case 'a':
            request.print_flags |= UNSPOOL_PRINT_PLUMBING;
            break;
        case 'f':
            request.print_flags |= UNSPOOL_PRINT_FULL_NAMES;
            break;
        case 'c':
            request.core = strcmp(optarg, "-") == 0 ? "/dev/stdin" : optarg;
            break;
        case 'e':
            request.space.executable = optarg;
            break;
        case 's':
            request.space.sysroot = optarg;
            break;
        case 'l':
            cli_folders_add(&request.folders, optarg);
            break;
        case 't':
            if (!parse_id(optarg, &request.threads.only_thread))
                return cli_usage_error(&cli_stack, "'%s' is not a thread ID", optarg);
            break;
        case 'n':
            if (!(request.max_frames = cli_parse_positive(optarg, LARGEST_MAX_FRAMES)))
                return cli_usage_error(&cli_stack, "--max-frames takes a number from 1 to %d",
                                       LARGEST_MAX_FRAMES);
            break;
        case 'h':
            return cli_help(&cli_stack);
        default:
            return cli_option_error(&cli_stack, option, argv);
        }
    }
    int status = take_operands(&request, argc - optind, argv + optind);
    return status ? status : serve_request(&request);
}

const struct cli_command cli_stack = {
    .name = "stack",
    .summary = "Print every thread's stack, from a live process or a core file",
    .help = "Usage: unspool stack [OPTION...] PID\n"
            "       unspool stack [OPTION...] --core FILE [--exe FILE]\n"
            "\n"
            "Prints the stack of every thread, with lines and inlined calls. A live process is\n"
            "stopped only while its registers and stacks are copied. In text, threads that have\n"
            "the same stack are listed together. A CPython program also shows its Python frames.\n"
            "\n"
            "Options:\n"
            "  --raw               Read no symbols: print frames for `unspool fix`\n"
            "  --json              Print JSON, with an entry for each thread\n"
            "  --all-frames        Also print an interpreter's own frames between script frames\n"
            "  --full-names        Do not shorten very long names\n"
            "  --core FILE         Read a core file, which may be compressed; - is standard input\n"
            "  --exe FILE          The core's executable, if it has moved, or its debug file\n"
            "  -l, --local DIR     Look below DIR for modules and their debug files\n"
            "  --sysroot DIR       Look for the target's files under DIR first\n"
            "  --thread TID        Stop and print only this thread of a live process\n"
            "  -n, --max-frames N  Stop each walk after N frames (default 262144)\n"
            "  -h, --help          Print this help\n"
            "\n"
            "Example:\n"
            "  unspool stack \"$(pidof -s nginx)\"\n",
    .run = run_stack,
};
