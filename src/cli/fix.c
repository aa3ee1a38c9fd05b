/* `unspool fix`: streams a log through, and names the raw frames in it. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/fix_line.h"
#include "cli/symbols.h"

enum {
    FIX_LINE_MAX = 1 << 20 /* A longer line passes through as it is, in pieces. */
};

struct stream {
    size_t held;   /* The start of a line that has not ended yet. */
    bool overlong; /* Some of that line has gone out already. */
    char bytes[FIX_LINE_MAX + 1];
};

/* A carriage return alone ends a line too, as on a serial console or after a progress meter. */
static void fix_lines(struct fixer *fixer, const char *bytes, size_t length, bool newline)
{
    bool crlf = newline && length > 0 && bytes[length - 1] == '\r';
    const char *end = bytes + length - crlf;
    for (const char *stop; (stop = memchr(bytes, '\r', (size_t)(end - bytes))); bytes = stop + 1)
        fix_line(fixer, bytes, (size_t)(stop - bytes), "\r");
    fix_line(fixer, bytes, (size_t)(end - bytes), crlf ? "\r\n" : newline ? "\n" : "");
}

static void stream_advance(struct stream *stream, struct fixer *fixer, size_t added)
{
    const char *line = stream->bytes;
    const char *unseen = line + stream->held;
    const char *end = unseen + added;
    for (const char *stop; (stop = memchr(unseen, '\n', (size_t)(end - unseen)));) {
        if (stream->overlong)
            fwrite(line, 1, (size_t)(stop + 1 - line), stdout);
        else
            fix_lines(fixer, line, (size_t)(stop - line), true);
        stream->overlong = false;
        line = unseen = stop + 1;
    }
    stream->held = (size_t)(end - line);
    if (stream->overlong || stream->held > FIX_LINE_MAX) {
        fwrite(line, 1, stream->held, stdout);
        stream->overlong = true;
        stream->held = 0;
    }
    if (line != stream->bytes)
        memmove(stream->bytes, line, stream->held);
}

static bool is_utf16(const char *bytes, ssize_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static int fix_descriptor(struct fixer *fixer, int descriptor, const char *name)
{
    static struct stream stream;
    ssize_t got = 0;
    stream.held = 0;
    stream.overlong = false;
    /* Whatever is finished goes out before a read that may wait. main() reports a failed write. */
    for (bool first = true; fflush(stdout) == 0 && !ferror(stdout); first = false) {
        got = read(descriptor, stream.bytes + stream.held, sizeof stream.bytes - stream.held);
        if (got <= 0)
            break;
        if (first && is_utf16(stream.bytes, got))
            cli_error("%s is in UTF-16, so no frame is found; convert it with iconv -f UTF-16",
                      name);
        stream_advance(&stream, fixer, (size_t)got);
    }
    int error = got < 0 ? errno : 0;
    fix_lines(fixer, stream.bytes, stream.held, false);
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
    int error = cli_symbolizer_open(NULL, 0, &fixer->modules.symbolizer);
    if (error != 0)
        return cli_error("cannot read symbols: %s", unspool_error_text(error));
    int status = count == 0 ? fix_file(fixer, "-") : CLI_EXIT_OK;
    for (int i = 0; i < count; i++) {
        if (fix_file(fixer, paths[i]) != CLI_EXIT_OK)
            status = CLI_EXIT_FAILURE;
    }
    fix_modules_close(&fixer->modules);
    unspool_symbolizer_close(fixer->modules.symbolizer);
    return status;
}

/* A wrong folder is no reason to swallow the log that is being piped through. */
static void folder_add(struct folder_list *list, const char *path)
{
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (error != 0)
        cli_error("cannot search %s: %s", path, strerror(error));
    else
        list->paths[list->count++] = path;
}

static int parse_and_fix(struct fixer *fixer, int argc, char **argv)
{
    static const struct option options[] = {
        {"local", required_argument, NULL, 'l'},
        {"breakpad", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":l:b:h", options, NULL)) != -1;) {
        if (option != 'l' && option != 'b')
            return option == 'h' ? cli_help(&cli_fix) : cli_option_error(&cli_fix, option, argv);
        folder_add(option == 'l' ? &fixer->modules.local : &fixer->modules.breakpad, optarg);
    }
    return fix_files(fixer, argv + optind, argc - optind);
}

static int fix(int argc, char **argv)
{
    const char **folders = (const char **)calloc(2 * (size_t)argc, sizeof *folders);
    if (!folders)
        return cli_error("out of memory");
    struct fixer fixer = {.modules = {.local.paths = folders, .breakpad.paths = folders + argc}};
    int status = parse_and_fix(&fixer, argc, argv);
    free((void *)folders);
    return status;
}

const struct cli_command cli_fix = {
    .name = "fix",
    .summary = "turn the raw frames in a log into named ones",
    .help = "Usage: unspool fix [OPTION...] [FILE...]\n"
            "Copies each FILE, or standard input, to standard output. Raw frames from unspool,\n"
            "Mozilla's programs, glibc's backtrace_symbols and the sanitizers gain their\n"
            "functions, lines and inlined calls. Everything else passes through unchanged.\n"
            "\n"
            "  -l, --local DIR     look in DIR, by name, for modules that have moved\n"
            "  -b, --breakpad DIR  read Breakpad symbols from DIR/NAME/ID/NAME.sym\n"
            "  -h, --help          show this help\n"
            "\n"
            "Example:\n"
            "  ./test 2>&1 | unspool fix --local build/bin\n",
    .run = fix,
};
