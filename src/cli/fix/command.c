/* `unspool fix`: streams a log through, and names the raw frames in it. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/cli.h"
#include "cli/fix/line.h"

enum {
    FIX_LINE_MAX = 1 << 20 /* A longer line passes through as it is, in pieces. */
};

struct stream {
    size_t held;   /* The start of a line that has not ended yet. */
    bool overlong; /* Some of that line has gone out already. */
    char bytes[FIX_LINE_MAX + sizeof "\r\n" - 1];
};

/* Returns the ending of the line whose first CR or LF is at `stop`, or NULL if an LF may yet
 * follow. A carriage return alone ends a line too, as on a serial console or after a progress
 * meter. */
static const char *line_ending(const char *stop, const char *end)
{
    if (*stop == '\n')
        return "\n";
    return stop + 1 == end ? NULL : stop[1] == '\n' ? "\r\n" : "\r";
}

/* Of the held bytes at `line`, less a final CR. */
static size_t stream_line_length(const struct stream *stream, const char *line)
{
    return stream->held - (stream->held > 0 && line[stream->held - 1] == '\r');
}

static void stream_put(struct stream *stream, struct fixer *fixer, const char *line, size_t length,
                       const char *ending)
{
    if (stream->overlong || length > FIX_LINE_MAX) {
        fwrite(line, 1, length, stdout);
        fputs(ending, stdout);
    } else {
        fix_line(fixer, line, length, ending);
    }
    stream->overlong = false;
}

static void stream_advance(struct stream *stream, struct fixer *fixer, size_t added)
{
    const char *line = stream->bytes;
    const char *end = line + stream->held + added;
    /* Of the bytes that were held, only the last can be a CR. */
    for (const char *at = line + stream->held - (stream->held > 0); at < end;) {
        const char *ending = *at == '\n' || *at == '\r' ? line_ending(at, end) : NULL;
        if (ending) {
            stream_put(stream, fixer, line, (size_t)(at - line), ending);
            line = at += strlen(ending);
        } else {
            at++;
        }
    }
    stream->held = (size_t)(end - line);
    size_t length = stream_line_length(stream, line);
    if (stream->overlong || length > FIX_LINE_MAX) {
        fwrite(line, 1, length, stdout);
        stream->overlong = true;
        stream->held -= length;
        line += length;
    }
    if (line != stream->bytes)
        memmove(stream->bytes, line, stream->held);
}

/* Reading what we append would never end. */
static bool is_the_output(int descriptor)
{
    struct stat input, output;
    return fstat(descriptor, &input) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static bool is_utf16(const char *bytes, ssize_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static int fix_descriptor(struct fixer *fixer, int descriptor, const char *name)
{
    static struct stream stream;
    if (is_the_output(descriptor))
        return cli_error("%s is also the output; write to another file", name);
    ssize_t got = 0;
    stream.held = 0;
    stream.overlong = false;
    /* Whatever is finished goes out before a read that may wait. main() reports a failed write. */
    for (bool first = true; cli_flush() == 0; first = false) {
        got = read(descriptor, stream.bytes + stream.held, sizeof stream.bytes - stream.held);
        if (got <= 0)
            break;
        if (first && is_utf16(stream.bytes, got))
            cli_error("%s is in UTF-16, so no frame is found; convert it with iconv -f UTF-16",
                      name);
        stream_advance(&stream, fixer, (size_t)got);
    }
    int error = got < 0 ? errno : 0;
    size_t length = stream_line_length(&stream, stream.bytes);
    stream_put(&stream, fixer, stream.bytes, length, length < stream.held ? "\r" : "");
    return error ? cli_error("cannot read %s: %s", name, strerror(error)) : CLI_EXIT_OK;
}

static int fix_file(struct fixer *fixer, const char *path)
{
    if (strcmp(path, "-") == 0)
        return fix_descriptor(fixer, STDIN_FILENO, "standard input");
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cli_error("cannot read %s: %s", path, strerror(errno));
    int status = fix_descriptor(fixer, descriptor, path);
    close(descriptor);
    return status;
}

static int fix_files(struct fixer *fixer, char **paths, int count)
{
    int error = fix_modules_open(&fixer->modules,
                                 fixer->is_fix_stacks ? UNSPOOL_SYMBOLIZER_ALL_PARAMETERS : 0);
    if (error != 0)
        return cli_error("cannot read symbols: %s", unspool_error_text(error));
    int status = count == 0 ? fix_file(fixer, "-") : CLI_EXIT_OK;
    for (int i = 0; i < count; i++) {
        if (fix_file(fixer, paths[i]) != CLI_EXIT_OK)
            status = CLI_EXIT_FAILURE;
    }
    fix_modules_close(&fixer->modules);
    return status;
}

static int parse_and_fix(struct fixer *fixer, int argc, char **argv)
{
    static const struct option options[] = {
        {"local", required_argument, NULL, 'l'},
        {"breakpad", required_argument, NULL, 'b'},
        {"json", no_argument, NULL, 'j'},
        {"one-line", no_argument, NULL, '1'},
        {"full-names", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":l:b:j1h", options, NULL)) != -1;) {
        switch (option) {
        case 'l':
        case 'b':
            cli_folders_add(option == 'l' ? &fixer->modules.local : &fixer->modules.breakpad,
                            optarg);
            fixer->has_square_brackets |= option == 'b';
            break;
        case 'j':
            fixer->is_json = true;
            break;
        case '1':
            fixer->omits_inlined_calls = true;
            break;
        case 'f':
            fixer->has_full_names = true;
            break;
        case 'h':
            return cli_help(&cli_fix);
        default:
            return cli_option_error(&cli_fix, option, argv);
        }
    }
    return fix_files(fixer, argv + optind, argc - optind);
}

static int fix(int argc, char **argv)
{
    struct fixer fixer = {0};
    if (strcmp(path_last_name(argv[0]), FIX_STACKS_NAME) == 0) {
        fixer.is_fix_stacks = fixer.omits_inlined_calls = fixer.has_full_names = true;
        fixer.modules.counts_from_base = true;
    }
    return parse_and_fix(&fixer, argc, argv);
}

const struct cli_command cli_fix = {
    .name = "fix",
    .summary = "Turn the raw frames in a log into named ones",
    .help = "Usage: unspool fix [OPTION...] [FILE...]\n"
            "Copies each FILE, or standard input, to standard output. Raw frames from unspool,\n"
            "Mozilla's programs, glibc's backtrace_symbols, the sanitizers, Android tombstones,\n"
            "systemd-coredump and the kernel's segfault lines gain their functions, lines and\n"
            "inlined calls. Everything else passes through unchanged, and JSON stays valid.\n"
            "Run through a link named fix-stacks, it acts as Mozilla's tool of that name.\n"
            "\n"
            "  -l, --local DIR     look below DIR for modules and their debug files\n"
            "  -b, --breakpad DIR  read Breakpad symbols from DIR/NAME/ID/NAME.sym\n"
            "  -j, --json          take each line as JSON, even a fragment with no quotes\n"
            "  -1, --one-line      leave out inlined calls, so that each line gives one line\n"
            "      --full-names    do not shorten very long names\n"
            "  -h, --help          show this help\n"
            "\n"
            "Example:\n"
            "  ./test 2>&1 | unspool fix --local build/bin\n",
    .run = fix,
};
