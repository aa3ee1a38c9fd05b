/* `unspool record`: its options, and the file that the log goes to. */
#include "cli/cli.h"
#include "cli/record/child.h"
#include "cli/record/session.h"
#include "os/clock.h"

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
    DURATION_MAX = 1000000000 /* Seconds. */
};

struct request {
    const char *output;
    uint64_t frequency;
    unspool_clock clock;
    bool wants_ptrace;
    uint64_t pid;
    uint64_t duration;
    char **command; /* NULL with a pid. */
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

/* A log holds command lines, so it is for its owner alone. The lock tells the programs that add
 * their own events to it that it is still open. Returns a descriptor, or -1 after a message. */
static int create_log(const char *path)
{
    char absolute[PATH_MAX];
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        cli_error("cannot create %s: %s; choose another name with -o", path, strerror(errno));
        return -1;
    }
    /* With standard error closed, our messages would go into the log. */
    const int low = descriptor;
    if (low <= STDERR_FILENO && (descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0)
        close(low);
    flock(descriptor, LOCK_EX | LOCK_NB);
    /* A process has one log, and the command's must be this one. */
    unsetenv("UNSPOOL_TRACE");
    if (realpath(path, absolute))
        must_succeed(setenv("UNSPOOL_RECORD", absolute, 1) == 0);
    return descriptor;
}

/* Returns as the sessions do. */
static int fill_log(const struct request *request, int descriptor, int *status)
{
    struct recording recording;
    int error = recording_open(&recording, descriptor, monotonic_time());
    if (error)
        return cli_error("cannot write %s: %s; is the disk full?", request->output,
                         unspool_error_text(error));
    recording.is_live = true;
    recording.clock = request->clock;
    recording.wants_ptrace = request->wants_ptrace;
    recording.period = SECOND / request->frequency;
    int code = request->command
                   ? session_record_command(&recording, request->command, request->duration, status)
                   : session_record_process(&recording, (int)request->pid, request->duration);
    /* Unlocking turns the other writers away, before the marker that should come last. */
    flock(descriptor, LOCK_UN);
    if (recording_close(&recording) != 0)
        cli_error("%s was cut short; is the disk full?", request->output);
    if (code)
        return code;
    char lost[48] = "";
    if (recording.lost_samples > 0)
        snprintf(lost, sizeof lost, ", and %" PRIu64 " lost", recording.lost_samples);
    cli_error("%" PRIu64 " sample%s%s; view with: unspool report %s", recording.samples,
              recording.samples == 1 ? "" : "s", lost, request->output);
    return 0;
}

static int record(const struct request *request)
{
    int descriptor = make_way(request->output) == 0 ? create_log(request->output) : -1;
    if (descriptor < 0)
        return CLI_EXIT_FAILURE;
    int status = 0;
    int code = fill_log(request, descriptor, &status);
    close(descriptor);
    if (code)
        unlink(request->output);
    return code ? code : child_end_as(status);
}

static bool parse_duration(const char *text, uint64_t *duration)
{
    char *end;
    double seconds = strtod(text, &end);
    if (!(seconds >= 0.001 && seconds <= DURATION_MAX) || (*end && strcmp(end, "s") != 0))
        return false;
    *duration = (uint64_t)(seconds * (double)SECOND);
    return true;
}

static int record_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},   {"frequency", required_argument, NULL, 'F'},
        {"clock", required_argument, NULL, 'c'},    {"pid", required_argument, NULL, 'p'},
        {"duration", required_argument, NULL, 'd'}, {"ptrace", no_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},           {0}};
    struct request request = {.output = "unspool.eventlog", .frequency = DEFAULT_FREQUENCY};
    for (int option; (option = getopt_long(argc, argv, "+:o:F:c:p:d:h", options, NULL)) != -1;) {
        switch (option) {
        case 'o':
            if (strcmp(optarg, "-") == 0)
                return cli_usage_error(&cli_record, "a log cannot go to standard output, which is "
                                                    "the command's; give -o a file's name");
            request.output = optarg;
            break;
        case 'F':
            if (!(request.frequency = cli_parse_positive(optarg, FREQUENCY_MAX)))
                return cli_usage_error(&cli_record, "the frequency '%s' is not from 1 to %d",
                                       optarg, FREQUENCY_MAX);
            break;
        case 'c':
            if (strcmp(optarg, "cpu") != 0 && strcmp(optarg, "wall") != 0)
                return cli_usage_error(&cli_record, "the clock '%s' is not cpu or wall", optarg);
            request.clock = optarg[0] == 'c' ? UNSPOOL_CLOCK_CPU : UNSPOOL_CLOCK_WALL;
            break;
        case 't':
            request.wants_ptrace = true;
            break;
        case 'p':
            if (!(request.pid = cli_parse_positive(optarg, INT_MAX)))
                return cli_usage_error(&cli_record, "'%s' is not a process ID", optarg);
            break;
        case 'd':
            if (!parse_duration(optarg, &request.duration))
                return cli_usage_error(&cli_record, "'%s' is not a number of seconds", optarg);
            break;
        case 'h':
            return cli_help(&cli_record);
        default:
            return cli_option_error(&cli_record, option, argv);
        }
    }
    if (optind == argc && !request.pid)
        return cli_usage_error(&cli_record, "no command to record, and no --pid");
    if (optind < argc && request.pid)
        return cli_usage_error(&cli_record, "give a command or --pid, not both");
    request.command = request.pid ? NULL : argv + optind;
    return record(&request);
}

const struct cli_command cli_record = {
    "record", "Profile a command or a running process",
    "Usage: unspool record [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "       unspool record [OPTION]... --pid PID\n"
    "Runs COMMAND, samples the stacks of all its threads and children, and ends as it does.\n"
    "It needs no root and no frame pointers, and loads nothing into the program.\n"
    "\n"
    "  -o, --output FILE       write to FILE (default: unspool.eventlog); an earlier log of\n"
    "                          that name is kept as FILE.1, FILE.2 and so on\n"
    "  -p, --pid PID           record a running process until it ends or Ctrl-C is pressed\n"
    "  -d, --duration SECONDS  stop recording after so long, and let the program go on\n"
    "  -F, --frequency HZ      samples a second in each thread (default: 1000)\n"
    "  -c, --clock CLOCK       cpu (default) samples threads while they run; wall samples\n"
    "                          them while they wait too\n"
    "      --ptrace            stop each thread for its sample, which costs more but follows\n"
    "                          every switch of stack, as from Go to C\n"
    "  -h, --help              show this help\n"
    "\n"
    "Example:\n"
    "  unspool record -o build.eventlog -- make -j8\n",
    record_run};
