/* What the subcommands share: their table entry, messages, exit codes and safe output. */
#ifndef UNSPOOL_CLI_CLI_H
#define UNSPOOL_CLI_CLI_H

#include "base/container/vector.h"
#include "unspool/space.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum cli_exit {
    CLI_EXIT_OK = 0,
    CLI_EXIT_FAILURE = 1,
    CLI_EXIT_USAGE = 2,
};

struct cli_command {
    const char *name;
    const char *summary; /* One short line for `unspool --help`. */
    const char *help;    /* "Usage: ...", the options, then "Example:" and one. */
    /* argv[0] is the subcommand's name. Returns the exit code; main() flushes stdout. */
    int (*run)(int argc, char **argv);
};

extern const struct cli_command cli_cfi;
extern const struct cli_command cli_stack;
extern const struct cli_command cli_addr2line;
extern const struct cli_command cli_fix;
extern const struct cli_command cli_run;
extern const struct cli_command cli_record;
extern const struct cli_command cli_report;

/* Under this name, cli_fix stands in for Mozilla's tool. */
#define FIX_STACKS_NAME "fix-stacks"

/* Returns its argument, or ends the command with "out of memory" if that is NULL. */
void *must_have(void *memory) __attribute__((returns_nonnull));

/* Does the same for a call that returns false if it has no memory. */
static inline void must_succeed(bool has_memory)
{
    if (!has_memory)
        must_have(NULL);
}

/* Prints "unspool: MESSAGE" on stderr, control characters escaped. Returns CLI_EXIT_FAILURE. */
int cli_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, followed by a pointer to the command's help. Returns CLI_EXIT_USAGE. */
int cli_usage_error(const struct cli_command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An unspool_warning_handler that prints "unspool: warning: MESSAGE". */
void cli_warn(void *unused, const char *message);

/* Reports the option that getopt_long() just refused by returning `result`, '?' or ':'. main()
 * clears opterr, so getopt itself is silent. Returns CLI_EXIT_USAGE. */
int cli_option_error(const struct cli_command *command, int result, char **argv);

/* Prints the command's help on stdout. Returns CLI_EXIT_OK. */
int cli_help(const struct cli_command *command);

/* Parses the whole of `text` as an unsigned number. Base 16 allows a leading "0x". */
bool cli_parse_number(const char *text, int base, uint64_t *value);

/* Parses a decimal number from 1 to `limit`. Returns 0 for any other text. */
uint64_t cli_parse_positive(const char *text, uint64_t limit);

/* The folders of a repeated option, which last until the command ends. Unless there are none,
 * a NULL follows them, as the symbolizer wants. */
typedef VECTOR_OF(const char *) cli_folders;

/* Adds a folder, or says why it is none. A wrong one is no reason to do nothing at all. */
void cli_folders_add(cli_folders *folders, const char *path);

/* Flushes standard output. Returns 0, or an errno if any write to it has failed. */
int cli_flush(void);

enum cli_style {
    CLI_PLAIN,
    CLI_BOLD,
    CLI_DIM
};

/* Switches `stream` to a style, if it is a terminal and NO_COLOR is unset or empty. */
void cli_set_style(FILE *stream, enum cli_style style);

/* Writes untrusted text, with control characters and invalid UTF-8 spelled as \xNN. */
void cli_put_text(FILE *stream, const char *text);

/* Writes `text` as a quoted JSON string. Invalid UTF-8 becomes U+FFFD. */
void cli_put_json_string(FILE *stream, const char *text);

/* A build ID in hex, or "" if there is none. */
struct cli_build_id {
    char text[2 * UNSPOOL_BUILD_ID_MAX + 1];
};

struct cli_build_id cli_spell_build_id(const uint8_t *bytes, size_t size);

/* Finds one of our own libraries from the running binary, whether that is in a build tree or in
 * a prefix, moved or not. `name` is relative to libdir: "unspool/libunspool-run.so". Returns an
 * absolute path to free(), or NULL after printing an error. */
char *cli_find_library(const char *name);

#endif
