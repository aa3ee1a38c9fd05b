/* `unspool record`: owns a shared log while a command and its children add samples to it. */
#include "cli/cli.h"
#include "cli/launch.h"
#include "unspool/log.h"
#include "unspool/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 1000,
    FREQUENCY_MAX = 20000,
    NANOSECONDS_PER_SECOND = 1000000000
};

struct request {
    const char *output;
    uint64_t frequency;
    unspool_clock clock;
};

static bool is_being_written(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return is_locked;
}

/* Moves a file to the first free name of PATH.1, PATH.2 and so on. */
static int move_aside(const char *path)
{
    char name[PATH_MAX + 16];
    int reserved;
    unsigned number = 1;
    do {
        snprintf(name, sizeof name, "%s.%u", path, number++);
        reserved = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } while (reserved < 0 && errno == EEXIST);
    if (reserved < 0 || close(reserved) != 0 || rename(path, name) != 0)
        return cli_error("cannot move %s to %s: %s; choose another name with -o", path, name,
                         strerror(errno));
    cli_error("the earlier %s is now %s", path, name);
    return 0;
}

/* Frees the output's name, and loses nothing. */
static int make_way(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return cli_error("%s is not a regular file; choose another name with -o", path);
    if (is_being_written(path))
        return cli_error("another recording is writing %s; choose another name with -o", path);
    if (status.st_size == 0 && unlink(path) == 0)
        return 0;
    unspool_log *log = NULL;
    int error = unspool_log_open(path, &log);
    unspool_log_close(log);
    if (error == UNSPOOL_ERROR_BAD_DATA)
        return cli_error("%s exists and is not an event log; choose another name with -o", path);
    return move_aside(path);
}

static int start_log(const struct request *request)
{
    /* The name is the user's own, and no pattern. */
    char pattern[2 * PATH_MAX + 1];
    size_t length = 0;
    for (const char *at = request->output; *at && length + 2 < sizeof pattern; at++) {
        if ((pattern[length++] = *at) == '%')
            pattern[length++] = '%';
    }
    pattern[length] = '\0';
    unspool_trace_options options = {.size = sizeof options,
                                     .path = pattern,
                                     .classes = UNSPOOL_TRACE_SAMPLE,
                                     .flags = UNSPOOL_TRACE_SHARE};
    /* A process has one log, and the command's must be this one. */
    unsetenv("UNSPOOL_TRACE");
    int error = unspool_trace_start(&options);
    if (error)
        return cli_error("cannot create %s: %s; choose another name with -o", request->output,
                         unspool_error_text(error));
    char setting[PATH_MAX + 64];
    snprintf(setting, sizeof setting, "%d:%" PRIu64 ":%s", (int)request->clock,
             NANOSECONDS_PER_SECOND / request->frequency, unspool_trace_path());
    return setenv("UNSPOOL_RECORD", setting, 1) == 0 ? 0 : cli_error("out of memory");
}

static void summarize(const char *path, const char *command, bool is_whole)
{
    unspool_log *log;
    unspool_log_status status;
    unspool_event event;
    uint64_t events = 0, samples = 0;
    int error = unspool_log_open(path, &log);
    if (error) {
        cli_error("cannot read %s back: %s", path, unspool_error_text(error));
        return;
    }
    for (; unspool_log_next(log, &event) > 0; events++)
        samples += event.type == UNSPOOL_EVENT_SAMPLE;
    unspool_log_get_status(log, &status);
    unspool_log_close(log);
    if (!is_whole || status.skipped > 0)
        cli_error("%s was cut short; is the disk full?", path);
    if (events == 0)
        cli_error("nothing was recorded: %s did not load the preloaded library", command);
    else
        cli_error("%" PRIu64 " sample%s; view with: unspool report %s", samples,
                  samples == 1 ? "" : "s", path);
}

static int record(const struct request *request, char **command)
{
    int status;
    int code = launch_prepare(command[0], "unspool/libunspool-record.so");
    if (code || (code = make_way(request->output)) || (code = start_log(request)))
        return code;
    code = launch_and_wait(command, &status);
    bool is_whole = unspool_trace_stop() == 0;
    if (code)
        return code;
    summarize(unspool_trace_path(), command[0], is_whole);
    return launch_end_as(status);
}

static int record_run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"frequency", required_argument, NULL, 'F'},
                                            {"clock", required_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {"unspool.eventlog", DEFAULT_FREQUENCY, UNSPOOL_CLOCK_CPU};
    for (int option; (option = getopt_long(argc, argv, "+:o:F:c:h", options, NULL)) != -1;) {
        switch (option) {
        case 'o':
            request.output = optarg;
            break;
        case 'F':
            if (!cli_parse_number(optarg, 10, &request.frequency) || request.frequency == 0 ||
                request.frequency > FREQUENCY_MAX)
                return cli_usage_error(&cli_record, "the frequency '%s' is not from 1 to %d",
                                       optarg, FREQUENCY_MAX);
            break;
        case 'c':
            if (strcmp(optarg, "cpu") != 0 && strcmp(optarg, "wall") != 0)
                return cli_usage_error(&cli_record, "the clock '%s' is not cpu or wall", optarg);
            request.clock = optarg[0] == 'c' ? UNSPOOL_CLOCK_CPU : UNSPOOL_CLOCK_WALL;
            break;
        case 'h':
            return cli_help(&cli_record);
        default:
            return cli_option_error(&cli_record, option, argv);
        }
    }
    if (optind == argc)
        return cli_usage_error(&cli_record, "no command to record");
    return record(&request, argv + optind);
}

const struct cli_command cli_record = {
    "record", "Profile a command, with its threads and children",
    "Usage: unspool record [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "Runs COMMAND, samples the stacks of all its threads and children, and ends as it does.\n"
    "It needs no root, no frame pointers and no change to the program.\n"
    "\n"
    "  -o, --output FILE     write to FILE (default: unspool.eventlog); an earlier log of\n"
    "                        that name is kept as FILE.1, FILE.2 and so on\n"
    "  -F, --frequency HZ    samples a second in each thread (default: 1000)\n"
    "  -c, --clock CLOCK     cpu (default) samples threads while they run; wall samples\n"
    "                        them while they wait too, and interrupts their sleeps\n"
    "  -h, --help            show this help\n"
    "\n"
    "Example:\n"
    "  unspool record -o build.eventlog -- make -j8\n",
    record_run};
