/* `unspool report`: reads a log or perf.data, names its frames, and writes one view of it. */
#include "cli/report/input.h"
#include "cli/report/progress.h"
#include "cli/report/views.h"
#include "cli/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum format {
    FORMAT_TEXT,
    FORMAT_FOLDED,
    FORMAT_SVG,
    FORMAT_CHROME,
    FORMAT_PPROF,
    FORMAT_COUNT
};

enum {
    DEFAULT_TOP = 20,
    OPTION_CALLERS = 256,
    OPTION_LINES,
    OPTION_FULL_NAMES
};

struct request {
    const char *path;
    const char *output; /* NULL for standard output. */
    enum format format;
    struct text_options text;
    struct filter filter;
    cli_folders local_folders;
    bool is_raw;
    bool keeps_full_names;
};

static int cannot_read(const char *path, int error)
{
    progress_clear();
    if (error == UNSPOOL_ERROR_BAD_DATA)
        return cli_error("%s is not an event log or perf.data, or its header is damaged; make one "
                         "with 'unspool record'",
                         path);
    if (error == UNSPOOL_ERROR_UNSUPPORTED)
        return cli_error("%s was written by another program or a later unspool; try ghc-events, "
                         "or upgrade",
                         path);
    return cli_error("cannot read %s: %s", path, unspool_error_text(error));
}

static int cannot_write(const char *path)
{
    return cli_error("cannot write %s: %s; choose another name with -o", path, strerror(errno));
}

/* A report can be made again, so an earlier one is replaced. A recording cannot. */
static bool holds_recording(const char *path)
{
    struct stat status;
    uint8_t head[PERF_FILE_HEAD_SIZE] = {0};
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool is_whole = fread(head, sizeof head, 1, file) == 1;
    fclose(file);
    return is_whole && report_head_is_recording(head);
}

/* Returns 0 or a negative unspool_error. */
static int write_view(FILE *out, struct namer *namer, const struct request *request,
                      const struct report_input *input)
{
    unspool_log *log = NULL;
    int error = 0;
    if (request->format == FORMAT_TEXT)
        view_text(out, namer->profile, &request->text);
    else if (request->format == FORMAT_FOLDED)
        view_folded(out, namer->profile);
    else if (request->format == FORMAT_SVG)
        view_svg(out, namer->profile);
    else if (request->format == FORMAT_PPROF)
        view_pprof(out, namer->profile);
    else if (!(error = unspool_log_open(input->path, &log)))
        error = view_chrome(out, namer, log);
    unspool_log_close(log);
    progress_clear();
    return error;
}

/* A report holds the command line, so a new file is for its owner alone. */
static int write_report(struct namer *namer, const struct request *request,
                        const struct report_input *input)
{
    FILE *out = stdout;
    if (request->output) {
        int descriptor = open(request->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (descriptor < 0)
            return cannot_write(request->output);
        out = must_have(fdopen(descriptor, "w"));
    }
    int error = write_view(out, namer, request, input);
    if (request->output) {
        const bool has_failed = ferror(out);
        if (fclose(out) != 0 || has_failed)
            return cannot_write(request->output);
    }
    cli_flush();
    if (request->format != FORMAT_TEXT)
        view_summary(stderr, namer->profile, "unspool: ");
    return error ? cannot_read(request->path, error) : CLI_EXIT_OK;
}

static int name_and_write(struct profile *profile, const struct request *request,
                          const struct report_input *input)
{
    unspool_symbolizer_options options;
    unspool_symbolizer *symbolizer = NULL;
    cli_symbolizer_options(0, &options);
    options.local_folders = request->local_folders.items;
    if (!request->is_raw)
        must_succeed(unspool_symbolizer_open(unspool_space_local(), &options, &symbolizer) == 0);
    struct namer namer;
    namer_init(&namer, profile, symbolizer, request->keeps_full_names);
    profile_build_tree(&namer);
    progress_clear();
    int code = write_report(&namer, request, input);
    unspool_symbolizer_close(symbolizer);
    return code;
}

static int report(const struct request *request)
{
    if (request->format == FORMAT_PPROF && !request->output && isatty(STDOUT_FILENO))
        return cli_error("the pprof format is binary; name a file with -o");
    if (request->output && holds_recording(request->output))
        return cli_error("%s is a recording; choose another name with -o", request->output);
    struct report_input input;
    struct profile profile;
    unspool_log *log = NULL;
    profile_init(&profile, request->path, &request->filter);
    int code = report_input_open(&input, request->path);
    if (!code) {
        int error = unspool_log_open(input.path, &log);
        if (!error)
            error = profile_read(&profile, log, input.size);
        unspool_log_close(log);
        code =
            error ? cannot_read(request->path, error) : name_and_write(&profile, request, &input);
    }
    report_input_close(&input);
    profile_free(&profile);
    return code;
}

static enum format format_named(const char *name)
{
    static const char *const names[FORMAT_COUNT] = {"text", "folded", "svg", "chrome", "pprof"};
    enum format format = FORMAT_TEXT;
    while (format < FORMAT_COUNT && strcmp(names[format], name) != 0)
        format++;
    return format;
}

/* Returns an exit code, or -1 if there is a report to make. */
static int parse_options(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"top", required_argument, NULL, 'n'},
                                            {"callers", no_argument, NULL, OPTION_CALLERS},
                                            {"lines", no_argument, NULL, OPTION_LINES},
                                            {"pid", required_argument, NULL, 'p'},
                                            {"thread", required_argument, NULL, 't'},
                                            {"local", required_argument, NULL, 'l'},
                                            {"full-names", no_argument, NULL, OPTION_FULL_NAMES},
                                            {"raw", no_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, ":f:o:n:p:t:l:rh", options, NULL)) != -1;) {
        switch (option) {
        case 'f':
            if ((request->format = format_named(optarg)) == FORMAT_COUNT)
                return cli_usage_error(&cli_report,
                                       "the format '%s' is not text, folded, svg, chrome or pprof",
                                       optarg);
            break;
        case 'o':
            request->output = strcmp(optarg, "-") == 0 ? NULL : optarg;
            break;
        case 'n':
            if (!cli_parse_number(optarg, 10, &request->text.top))
                return cli_usage_error(&cli_report, "'%s' is not a number of functions", optarg);
            break;
        case OPTION_CALLERS:
            request->text.shows_callers = true;
            break;
        case OPTION_LINES:
            request->text.shows_lines = true;
            break;
        case 'p':
            if (!(request->filter.pid = (uint32_t)cli_parse_positive(optarg, UINT32_MAX)))
                return cli_usage_error(&cli_report, "'%s' is not a process ID", optarg);
            break;
        case 't':
            request->filter.tid = (uint32_t)cli_parse_positive(optarg, UINT32_MAX);
            request->filter.thread_name = request->filter.tid ? NULL : optarg;
            break;
        case 'l':
            cli_folders_add(&request->local_folders, optarg);
            break;
        case OPTION_FULL_NAMES:
            request->keeps_full_names = true;
            break;
        case 'r':
            request->is_raw = true;
            break;
        case 'h':
            return cli_help(&cli_report);
        default:
            return cli_option_error(&cli_report, option, argv);
        }
    }
    if (argc - optind > 1)
        return cli_usage_error(&cli_report, "one log at a time");
    if (optind < argc)
        request->path = strcmp(argv[optind], "-") == 0 ? "/dev/stdin" : argv[optind];
    return -1;
}

static int report_run(int argc, char **argv)
{
    struct request request = {.path = "unspool.eventlog", .text.top = DEFAULT_TOP};
    int code = parse_options(argc, argv, &request);
    return code < 0 ? report(&request) : code;
}

const struct cli_command cli_report = {
    "report", "Show a profile, an event log or perf.data",
    "Usage: unspool report [OPTION]... [FILE]\n"
    "Writes a view of the log in FILE (default: unspool.eventlog), with inlined calls.\n"
    "FILE may also come from 'perf record --call-graph dwarf'. A FILE of - is standard input.\n"
    "\n"
    "  -f, --format FORMAT   text (default): the top functions, with self and total time;\n"
    "                        folded: a stack a line; svg: a flame graph; chrome: a timeline\n"
    "                        for Perfetto; pprof: for go tool pprof and profile stores\n"
    "  -o, --output FILE     write to FILE, and not to standard output\n"
    "  -n, --top COUNT       in text, show COUNT functions by self time and COUNT more by\n"
    "                        total (default: 20; 0 shows all)\n"
    "      --callers         in text, show each function's main callers\n"
    "      --lines           in text, show each function's hottest lines\n"
    "  -p, --pid PID         count only that process\n"
    "  -t, --thread THREAD   count only the threads with that ID or name\n"
    "  -l, --local DIR       look in DIR for programs and libraries that have moved\n"
    "      --full-names      do not shorten long names\n"
    "  -r, --raw             read no symbols: show modules and offsets\n"
    "  -h, --help            show this help\n"
    "\n"
    "Example:\n"
    "  unspool report --format svg -o build.svg build.eventlog\n",
    report_run};
