/* `unspool stack`: its options, and what it says when it cannot read its target. */
#include "cli/stack.h"

#include "cli/cli.h"
#include "cli/machine.h"
#include "cli/symbols.h"

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_FRAMES = 1 << 18,
    LARGEST_MAX_FRAMES = 1 << 24,
    FIELD_SIZE = 128
};

struct stack_request {
    int process;
    const char *core;
    unspool_space_options space;
    unspool_threads_options threads;
    uint64_t max_frames;
    bool is_raw;
    bool is_json;
};

/* Copies a field of /proc/ID/status, or "" if there is none. */
static void read_status_field(long id, const char *key, char value[FIELD_SIZE])
{
    char line[FIELD_SIZE];
    value[0] = '\0';
    snprintf(line, sizeof line, "/proc/%ld/status", id);
    FILE *file = fopen(line, "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, key, strlen(key)) == 0)
            snprintf(value, FIELD_SIZE, "%s", line + strlen(key));
    }
    fclose(file);
}

/* A tracer may hold any one of the threads. Returns its ID, or 0. */
static long find_tracer(int process)
{
    char text[FIELD_SIZE];
    snprintf(text, sizeof text, "/proc/%d/task", process);
    DIR *folder = opendir(text);
    if (!folder)
        return 0;
    long tracer = 0;
    for (struct dirent *entry; !tracer && (entry = readdir(folder));) {
        read_status_field(strtol(entry->d_name, NULL, 10), "TracerPid:\t", text);
        tracer = strtol(text, NULL, 10);
    }
    closedir(folder);
    return tracer;
}

static int report_tracer(int process)
{
    long tracer = find_tracer(process);
    if (!tracer)
        return cli_error("cannot attach to %d: already traced by another process", process);
    char name[FIELD_SIZE];
    read_status_field(tracer, "Name:\t", name);
    return cli_error("cannot attach to %d: already traced by %ld (%s)", process, tracer, name);
}

static const char *explain_absence(const struct stack_request *request)
{
    char field[FIELD_SIZE];
    read_status_field(request->process, "State:\t", field);
    if (!field[0])
        return "no such process";
    /* The main thread is a zombie from its own exit on, while the others may live. */
    char count[FIELD_SIZE];
    read_status_field(request->process, "Threads:\t", count);
    if (request->threads.only_thread && strcmp(count, "1") != 0)
        return "it has no such thread";
    if (field[0] == 'Z')
        return "it is a zombie, which has exited and has no stack";
    read_status_field(request->process, "VmSize:", field);
    if (!field[0])
        return "it is a kernel thread, which has no user stack";
    return request->threads.only_thread ? "it has no such thread" : "it is exiting";
}

static int report_process_error(const struct stack_request *request, int error)
{
    char executable[FIELD_SIZE];
    snprintf(executable, sizeof executable, "/proc/%d/exe", request->process);
    const char *cause = cli_file_error_text(executable, error);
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
        cause = "not a core file, or its ELF header is damaged; decompress it if it is compressed";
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

static int print_stacks(const struct stack_request *request, unspool_space *space,
                        const unspool_threads *threads)
{
    struct stack_set set = {.space = space, .threads = threads};
    unspool_symbolizer *symbolizer = NULL;
    int error = stack_set_collect(&set, (size_t)request->max_frames) ? 0 : UNSPOOL_ERROR_NO_MEMORY;
    if (!error && !request->is_raw)
        error = cli_symbolizer_open(space, 0, &symbolizer);
    if (!error)
        error = request->is_json ? stack_set_print_json(&set, symbolizer)
                                 : stack_set_print_text(&set, symbolizer);
    unspool_symbolizer_close(symbolizer);
    stack_set_free(&set);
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
    error = unspool_threads_open(space, &request->threads, &threads);
    int status = error ? report_error(request, error) : print_stacks(request, space, threads);
    unspool_threads_close(threads);
    unspool_space_close(space);
    return status;
}

static bool parse_positive(const char *text, uint64_t limit, uint64_t *value)
{
    return cli_parse_number(text, 10, value) && *value > 0 && *value <= limit;
}

static bool parse_id(const char *text, int *id)
{
    uint64_t value = 0;
    bool is_valid = parse_positive(text, INT_MAX, &value);
    *id = is_valid ? (int)value : 0;
    return is_valid;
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
        {"core", required_argument, NULL, 'c'},
        {"exe", required_argument, NULL, 'e'},
        {"sysroot", required_argument, NULL, 's'},
        {"thread", required_argument, NULL, 't'},
        {"max-frames", required_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct stack_request request = {
        .space = {.size = sizeof request.space, .warn = cli_warn},
        .threads = {.size = sizeof request.threads},
        .max_frames = DEFAULT_MAX_FRAMES,
    };
    for (int option; (option = getopt_long(argc, argv, ":hn:", options, NULL)) != -1;) {
        switch (option) {
        case 'r':
            request.is_raw = true;
            break;
        case 'j':
            request.is_json = true;
            break;
        case 'c':
            request.core = optarg;
            break;
        case 'e':
            request.space.executable = optarg;
            break;
        case 's':
            request.space.sysroot = optarg;
            break;
        case 't':
            if (!parse_id(optarg, &request.threads.only_thread))
                return cli_usage_error(&cli_stack, "'%s' is not a thread ID", optarg);
            break;
        case 'n':
            if (!parse_positive(optarg, LARGEST_MAX_FRAMES, &request.max_frames))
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
            "the same stack are listed together.\n"
            "\n"
            "Options:\n"
            "  --raw               Read no symbols: print frames for `unspool fix`\n"
            "  --json              Print JSON, with an entry for each thread\n"
            "  --core FILE         Read a core file\n"
            "  --exe FILE          The core's executable, if it has moved\n"
            "  --sysroot DIR       Look for the target's files under DIR first\n"
            "  --thread TID        Stop and print only this thread of a live process\n"
            "  -n, --max-frames N  Stop each walk after N frames (default 262144)\n"
            "  -h, --help          Print this help\n"
            "\n"
            "Example:\n"
            "  unspool stack \"$(pidof -s nginx)\"\n",
    .run = run_stack,
};
