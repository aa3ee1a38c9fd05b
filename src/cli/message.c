/* Errors, help and argument parsing for every subcommand. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"

int cli_flush(void)
{
    /* stdio drops what it could not write, so a later flush succeeds and tells no cause. */
    static int cause;
    if (fflush(stdout) != 0 && cause == 0)
        cause = errno;
    return cause != 0 ? cause : ferror(stdout) ? EIO : 0;
}

__attribute__((format(printf, 1, 0))) static void message_print(const char *format,
                                                                va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    cli_flush();
    fputs("unspool: ", stderr);
    cli_put_text(stderr, text ? text : "out of memory");
    free(text);
}

int cli_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message_print(format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return CLI_EXIT_FAILURE;
}

void *must_have(void *memory)
{
    if (!memory)
        exit(cli_error("out of memory"));
    return memory;
}

void cli_warn(void *unused, const char *message)
{
    (void)unused;
    cli_error("warning: %s", message);
}

int cli_usage_error(const struct cli_command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message_print(format, arguments);
    va_end(arguments);
    if (command)
        fprintf(stderr, "; see 'unspool %s --help'\n", command->name);
    else
        fputs("; see 'unspool --help'\n", stderr);
    return CLI_EXIT_USAGE;
}

int cli_option_error(const struct cli_command *command, int result, char **argv)
{
    const char *argument = argv[optind - 1];
    if (result == ':')
        return cli_usage_error(command, "option '%s' needs a value", argument);
    if (optopt > 0 && optopt <= '~' && strncmp(argument, "--", 2) != 0)
        return cli_usage_error(command, "no option '-%c'", optopt);
    return cli_usage_error(command, "no option '%s'", argument);
}

int cli_help(const struct cli_command *command)
{
    fputs(command->help, stdout);
    return CLI_EXIT_OK;
}

bool cli_parse_number(const char *text, int base, uint64_t *value)
{
    /* strtoull() would also take spaces and a minus sign. */
    if (!isxdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, base);
    return errno == 0 && *end == '\0';
}

uint64_t cli_parse_positive(const char *text, uint64_t limit)
{
    uint64_t value;
    return cli_parse_number(text, 10, &value) && value <= limit ? value : 0;
}

void cli_folders_add(cli_folders *folders, const char *path)
{
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (error != 0) {
        cli_error("cannot search %s: %s", path, strerror(error));
        return;
    }
    static struct arena arena;
    must_succeed(vector_reserve(&folders->vector, folders->count + 2, sizeof path, &arena));
    folders->items[folders->count++] = path;
}
