/* `unspool addr2line`: GNU addr2line's flags, input and output, over the symbolizer. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/machine.h"
#include "cli/symbols.h"

enum {
    QUERY_LENGTH_MAX = 64 * 1024,
    OUTPUT_BUFFER_SIZE = 64 * 1024
};

struct session {
    unspool_symbolizer *symbolizer;
    unspool_module module;
    const char *section;
    uint64_t section_address;
    uint64_t section_size;
    uint64_t load_base;
    int address_size;
    bool addresses;
    bool basenames;
    bool demangle;
    bool functions;
    bool inlines;
    bool pretty;
    bool terminal;
};

/* Tools get a name's own bytes, unless one would break the lines that they count on. */
static void text_print(const struct session *session, const char *text)
{
    const unsigned char *end = (const unsigned char *)text;
    while (*end >= ' ')
        end++;
    if (session->terminal || *end)
        cli_put_text(stdout, text);
    else
        fputs(text, stdout);
}

/* -C changes mangled names alone, as GNU's does. */
static const char *function_name(const struct session *session, const unspool_location *location)
{
    const char *name = location->linkage_name;
    if (!name)
        return "??";
    bool is_mangled = name[0] == '?' || (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'));
    return session->demangle && is_mangled ? location->function : name;
}

static void location_print(const struct session *session, const unspool_location *location)
{
    if (session->functions) {
        text_print(session, function_name(session, location));
        fputs(session->pretty ? " at " : "\n", stdout);
    }

    const char *file = location->file ? location->file : "??";
    text_print(session, session->basenames ? path_last_name(file) : file);
    if (location->line == 0)
        fputs(":?\n", stdout);
    else if (location->discriminator)
        printf(":%" PRIu32 " (discriminator %" PRIu32 ")\n", location->line,
               location->discriminator);
    else
        printf(":%" PRIu32 "\n", location->line);
}

static void address_print(const struct session *session, uint64_t address, bool valid)
{
    if (session->address_size == sizeof(uint32_t))
        address &= UINT32_MAX;
    if (session->addresses)
        printf("0x%0*" PRIx64 "%s", 2 * session->address_size, address,
               session->pretty ? ": " : "\n");

    const unspool_location *chain = NULL;
    int count = 0;
    if (valid && (!session->section || address < session->section_size))
        count = unspool_symbolize_in_module(session->symbolizer, &session->module,
                                            session->section_address + address, &chain);
    if (count <= 0) {
        if (session->functions)
            fputs(session->pretty ? "?? " : "??\n", stdout);
        fputs("??:0\n", stdout);
        return;
    }
    location_print(session, &chain[0]);
    for (int i = 1; session->inlines && i < count; i++) {
        if (session->pretty)
            fputs(" (inlined by) ", stdout);
        location_print(session, &chain[i]);
    }
}

/* Answers a hexadecimal address, "+offset" or "symbol+offset". Anything else is unknown, which perf
 * counts on: it sends "," to mark the end of an answer. */
static void query_answer(const struct session *session, char *query)
{
    query += utf8_byte_order_mark_length(query, strlen(query));
    query += strspn(query, " \t");
    /* A backtrace gives an offset from where the module is loaded, or else an address. */
    if (*query == '+' && isxdigit((unsigned char)query[1])) {
        uint64_t offset = strtoull(query + 1, NULL, 16);
        address_print(session, offset < session->load_base ? session->load_base + offset : offset,
                      true);
        return;
    }
    char *end = query + strcspn(query, "+ \t\r");
    char *rest = end + strspn(end, " \t");
    bool has_offset = *rest == '+';

    char *digits_end;
    uint64_t address = strtoull(query, &digits_end, 16);
    if (isdigit((unsigned char)*query) || (digits_end == end && end != query && !has_offset)) {
        address_print(session, address, true);
        return;
    }

    uint64_t offset = has_offset ? strtoull(rest + 1, NULL, 0) : 0;
    *end = '\0';
    bool named = isalpha((unsigned char)*query) || *query == '_';
    bool found = named && unspool_symbolizer_find_function(session->symbolizer, &session->module,
                                                           query, &address) == 0;
    address_print(session, found ? address + offset - session->section_address : 0, found);
}

/* Answers each whole line of a string, and returns how many bytes that took. A carriage return ends
 * a line at once, since a line feed may never follow; `*last_ending` spans the calls. */
static size_t lines_answer(const struct session *session, char *text, char *last_ending)
{
    char *line = text;
    for (char *end; (end = strpbrk(line, "\r\n")); line = end + 1) {
        bool completes_ending = end == line && *last_ending == '\r' && *end == '\n';
        *last_ending = *end;
        *end = '\0';
        if (!completes_ending)
            query_answer(session, line);
    }
    return (size_t)(line - text);
}

/* Output is flushed whenever the input runs dry: a program that waits for each answer gets it, and
 * a batch pays for few writes. */
static int input_answer(const struct session *session)
{
    static char buffer[QUERY_LENGTH_MAX + 1];
    size_t length = 0;
    char last_ending = '\n';
    while (cli_flush() == 0) {
        ssize_t count = read(STDIN_FILENO, buffer + length, QUERY_LENGTH_MAX - length);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return cli_error("cannot read standard input: %s", strerror(errno));
        length += (size_t)count;
        buffer[length] = '\0';
        if (count == 0) {
            if (length > 0)
                query_answer(session, buffer);
            break;
        }

        size_t used = lines_answer(session, buffer, &last_ending);
        length -= used;
        if (strlen(buffer + used) < length)
            return cli_error("standard input has a NUL byte; if it is in UTF-16, convert it with "
                             "iconv -f UTF-16");
        if (length == QUERY_LENGTH_MAX)
            return cli_error("a line of input is over the limit of %d bytes; give one address "
                             "a line",
                             QUERY_LENGTH_MAX - 1);
        memmove(buffer, buffer + used, length);
    }
    return CLI_EXIT_OK;
}

static int session_open(struct session *session)
{
    /* Without -C a name is the linkage name, and nothing is spent on a better one. */
    unspool_symbolizer_options options;
    cli_symbolizer_options(UNSPOOL_SYMBOLIZER_VERBATIM_PATHS, &options);
    if (!session->demangle || !session->functions) {
        options.flags |= UNSPOOL_SYMBOLIZER_NO_SCOPES;
        options.demangle = NULL;
    }

    const char *path = session->module.path;
    int result = unspool_symbolizer_open(NULL, &options, &session->symbolizer);
    if (result == 0)
        result = unspool_symbolizer_load(session->symbolizer, &session->module);
    if (result == UNSPOOL_ERROR_NOT_FOUND)
        return cli_error("'%s': No such file; name the executable with -e", path);
    if (result < 0)
        return cli_error("cannot read %s: %s", path, cli_file_error_text(path, result));
    session->address_size = result;
    unspool_module file;
    if (!session->section &&
        unspool_symbolizer_describe(session->symbolizer, &session->module, &file) == 0)
        session->load_base = file.start;

    if (session->section &&
        unspool_symbolizer_find_section(session->symbolizer, &session->module, session->section,
                                        &session->section_address, &session->section_size) < 0)
        return cli_error("%s: cannot find section %s", path, session->section);
    return CLI_EXIT_OK;
}

/* Applies an option that only changes the session. Returns false for any other. */
static bool option_apply(struct session *session, int option)
{
    switch (option) {
    case 'a':
        return session->addresses = true;
    case 'C':
        return session->demangle = true;
    case 'f':
        return session->functions = true;
    case 'i':
        return session->inlines = true;
    case 'p':
        return session->pretty = true;
    case 's':
        return session->basenames = true;
    case 'e':
        session->module.path = optarg;
        return true;
    case 'j':
        session->section = optarg;
        return true;
    case 'b': /* The file says what it is. */
    case 'r': /* The demangler's limits are fixed. */
    case 'R':
        return true;
    default:
        return false;
    }
}

static int addr2line_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"addresses", no_argument, NULL, 'a'},
        {"basenames", no_argument, NULL, 's'},
        {"demangle", optional_argument, NULL, 'C'},
        {"exe", required_argument, NULL, 'e'},
        {"functions", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {"inlines", no_argument, NULL, 'i'},
        {"no-recurse-limit", no_argument, NULL, 'r'},
        {"no-recursion-limit", no_argument, NULL, 'r'},
        {"pretty-print", no_argument, NULL, 'p'},
        {"recurse-limit", no_argument, NULL, 'R'},
        {"recursion-limit", no_argument, NULL, 'R'},
        {"section", required_argument, NULL, 'j'},
        {"target", required_argument, NULL, 'b'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    struct session session = {.module.path = "a.out", .terminal = isatty(STDOUT_FILENO)};
    for (int option;
         (option = getopt_long(argc, argv, ":ab:Ce:fHhij:prRsVv", options, NULL)) > 0;) {
        if (option == 'h' || option == 'H')
            return cli_help(&cli_addr2line);
        if (option == 'v' || option == 'V') {
            printf("unspool addr2line %s\n", unspool_version());
            return CLI_EXIT_OK;
        }
        if (!option_apply(&session, option))
            return cli_option_error(&cli_addr2line, option, argv);
    }

    static char output[OUTPUT_BUFFER_SIZE];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    int status = session_open(&session);
    if (status == CLI_EXIT_OK && optind == argc)
        status = input_answer(&session);
    for (int i = optind; status == CLI_EXIT_OK && i < argc; i++)
        query_answer(&session, argv[i]);
    unspool_symbolizer_close(session.symbolizer);
    return status;
}

const struct cli_command cli_addr2line = {
    .name = "addr2line",
    .summary = "Turn addresses into functions, files and lines",
    .help = "Usage: unspool addr2line [OPTION...] [ADDRESS...]\n"
            "\n"
            "Prints the source line of each ADDRESS, or of each line of standard input, as GNU\n"
            "addr2line does. An ADDRESS is hexadecimal, +OFFSET or FUNCTION+OFFSET. FILE may be\n"
            "ELF, PE, PDB or Mach-O.\n"
            "\n"
            "Options:\n"
            "  -e, --exe=FILE      Read FILE, not a.out\n"
            "  -a, --addresses     Print each address before its answer\n"
            "  -f, --functions     Print function names\n"
            "  -i, --inlines       Print the calls that an inlined function lies in\n"
            "  -C, --demangle      Demangle function names\n"
            "  -p, --pretty-print  Print each call on one line\n"
            "  -s, --basenames     Print file names without their folders\n"
            "  -j, --section=NAME  Read addresses as offsets into a section\n"
            "\n"
            "Environment:\n"
            "  UNSPOOL_DEBUG_PATH  More folders of debug files, separated by colons\n"
            "  DEBUGINFOD_URLS     Servers to ask, through debuginfod-find, for missing ones\n"
            "\n"
            "Example:\n"
            "  unspool addr2line -Cfip -e ./server 0x43a0\n",
    .run = addr2line_run,
};
