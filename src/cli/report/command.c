/* `unspool report`: reads a log, names its frames, and writes one view of it. */
#include "cli/cli.h"
#include "cli/report/namer.h"
#include "cli/symbols.h"

#include <getopt.h>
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
    DEFAULT_TOP = 20
};

struct request {
    const char *path;
    enum format format;
    uint64_t top;
    const char *local_folder;
    bool is_raw;
};

static int cannot_read(const char *path, int error)
{
    progress_clear();
    if (error == UNSPOOL_ERROR_BAD_DATA)
        return cli_error("%s is not an event log, or its header is damaged; make one with "
                         "'unspool record'",
                         path);
    if (error == UNSPOOL_ERROR_UNSUPPORTED)
        return cli_error("%s was written by another program or a later unspool; try ghc-events, "
                         "or upgrade",
                         path);
    return cli_error("cannot read %s: %s", path, unspool_error_text(error));
}

static int name_profile(struct profile *profile, const struct request *request)
{
    unspool_symbolizer *symbolizer = NULL;
    int error = request->is_raw ? 0 : cli_symbolizer_open(unspool_space_local(), 0, &symbolizer);
    if (error)
        return error;
    struct namer namer;
    namer_init(&namer, profile, symbolizer, request->local_folder);
    profile_build_tree(profile, &namer);
    namer_free(&namer);
    unspool_symbolizer_close(symbolizer);
    return 0;
}

static int write_view(struct profile *profile, const struct request *request)
{
    unspool_log *log = NULL;
    int error = 0;
    progress_clear();
    switch (request->format) {
    case FORMAT_FOLDED:
        view_folded(stdout, profile);
        break;
    case FORMAT_SVG:
        view_svg(stdout, profile);
        break;
    case FORMAT_PPROF:
        view_pprof(stdout, profile);
        break;
    case FORMAT_CHROME:
        if (!(error = unspool_log_open(request->path, &log)))
            error = view_chrome(stdout, profile, log);
        unspool_log_close(log);
        progress_clear();
        break;
    default:
        view_text(stdout, profile, request->top ? request->top : UINT64_MAX);
        return 0;
    }
    cli_flush();
    view_summary(stderr, profile, "unspool: ");
    return error;
}

static int report(const struct request *request)
{
    struct stat status = {0};
    if (stat(request->path, &status) == 0 && S_ISDIR(status.st_mode))
        return cli_error("%s is a folder, not an event log", request->path);
    if (request->format == FORMAT_CHROME && status.st_mode && !S_ISREG(status.st_mode))
        return cli_error("the chrome format reads %s twice; save it to a file first",
                         request->path);
    if (request->format == FORMAT_PPROF && isatty(STDOUT_FILENO))
        return cli_error("the pprof format is binary; redirect it to a file");
    unspool_log *log;
    int error = unspool_log_open(request->path, &log);
    if (error)
        return cannot_read(request->path, error);

    struct profile profile;
    profile_init(&profile, request->path);
    error = profile_read(&profile, log, (uint64_t)status.st_size);
    unspool_log_close(log);
    if (!error && !(error = name_profile(&profile, request)))
        error = write_view(&profile, request);
    profile_free(&profile);
    return error ? cannot_read(request->path, error) : CLI_EXIT_OK;
}

static enum format format_named(const char *name)
{
    static const char *const names[FORMAT_COUNT] = {"text", "folded", "svg", "chrome", "pprof"};
    enum format format = FORMAT_TEXT;
    while (format < FORMAT_COUNT && strcmp(names[format], name) != 0)
        format++;
    return format;
}

static int report_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'}, {"top", required_argument, NULL, 'n'},
        {"local", required_argument, NULL, 'l'},  {"raw", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},         {0}};
    struct request request = {.path = "unspool.eventlog", .top = DEFAULT_TOP};
    for (int option; (option = getopt_long(argc, argv, ":f:n:l:rh", options, NULL)) != -1;) {
        switch (option) {
        case 'f':
            if ((request.format = format_named(optarg)) == FORMAT_COUNT)
                return cli_usage_error(&cli_report,
                                       "the format '%s' is not text, folded, svg, chrome or pprof",
                                       optarg);
            break;
        case 'n':
            if (!cli_parse_number(optarg, 10, &request.top))
                return cli_usage_error(&cli_report, "'%s' is not a number of functions", optarg);
            break;
        case 'l':
            request.local_folder = cli_can_search(optarg) ? optarg : NULL;
            break;
        case 'r':
            request.is_raw = true;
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
        request.path = strcmp(argv[optind], "-") == 0 ? "/dev/stdin" : argv[optind];
    return report(&request);
}

const struct cli_command cli_report = {
    "report", "Show a profile or an event log",
    "Usage: unspool report [OPTION]... [FILE]\n"
    "Writes a view of the log in FILE (default: unspool.eventlog), with inlined calls.\n"
    "A FILE of - is standard input.\n"
    "\n"
    "  -f, --format FORMAT   text (default): the top functions, with self and total time;\n"
    "                        folded: a stack a line; svg: a flame graph; chrome: a timeline\n"
    "                        for Perfetto; pprof: for go tool pprof and profile stores\n"
    "  -n, --top COUNT       in text, show COUNT functions by self time and COUNT more by\n"
    "                        total (default: 20; 0 shows all)\n"
    "  -l, --local DIR       look in DIR for programs and libraries that have moved\n"
    "  -r, --raw             read no symbols: show modules and offsets\n"
    "  -h, --help            show this help\n"
    "\n"
    "Example:\n"
    "  unspool report --format svg build.eventlog > build.svg\n",
    report_run};
