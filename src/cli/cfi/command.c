/* `unspool cfi`: prints the rows of a file's unwind tables, spelled as readelf spells them. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/machine.h"
#include "unspool/cfi.h"

struct cfi_dump {
    const char *path;
    unspool_space *space;
    unspool_arch arch;
};

static void register_print(unspool_arch arch, unsigned number)
{
    const char *name = unspool_register_name(arch, (int)(number & INT32_MAX));
    if (name && number <= INT32_MAX)
        fputs(name, stdout);
    else
        printf("r%u", number);
}

static void cfa_print(unspool_arch arch, const unspool_cfi_rule *cfa)
{
    if (cfa->kind == UNSPOOL_CFI_REGISTER) {
        register_print(arch, cfa->base);
        printf("%+" PRId64, cfa->offset);
    } else {
        fputs(cfa->kind == UNSPOOL_CFI_UNDEFINED ? "u" : "exp", stdout);
    }
}

static void rule_print(const unspool_cfi_rule *rule)
{
    switch (rule->kind) {
    case UNSPOOL_CFI_UNDEFINED:
        putchar('u');
        break;
    case UNSPOOL_CFI_SAME_VALUE:
        putchar('s');
        break;
    case UNSPOOL_CFI_OFFSET:
        printf("c%+" PRId64, rule->offset);
        break;
    case UNSPOOL_CFI_VAL_OFFSET:
        printf("v%+" PRId64, rule->offset);
        break;
    case UNSPOOL_CFI_REGISTER:
        printf("r%u", rule->base);
        break;
    case UNSPOOL_CFI_EXPRESSION:
        fputs("exp", stdout);
        break;
    case UNSPOOL_CFI_VAL_EXPRESSION:
        fputs("vexp", stdout);
        break;
    }
}

/* Returns 1, which ends the listing, once nobody reads it. */
static int row_print(void *data, const unspool_cfi_row *row)
{
    const struct cfi_dump *dump = data;
    printf("%" PRIx64 " %" PRIx64 " cfa=", row->start, row->end);
    cfa_print(dump->arch, &row->cfa);
    for (size_t i = 0; i < row->rule_count; i++) {
        const unspool_cfi_rule *rule = &row->rules[i];
        putchar(' ');
        if (rule->column == row->return_column)
            fputs("ra", stdout);
        else
            register_print(dump->arch, rule->column);
        putchar('=');
        rule_print(rule);
    }
    putchar('\n');
    return ferror(stdout) != 0;
}

static int print_all(struct cfi_dump *dump)
{
    int result = unspool_cfi_list(dump->space, row_print, dump);
    if (result == UNSPOOL_ERROR_NO_UNWIND_DATA)
        return cli_error("%s: no .eh_frame or .debug_frame to show", dump->path);
    if (result == UNSPOOL_ERROR_UNSUPPORTED)
        return cli_error("%s: an object file's table is compressed; run objcopy "
                         "--decompress-debug-sections on it",
                         dump->path);
    if (result < 0)
        return cli_error("%s: %s", dump->path, unspool_error_text(result));
    return CLI_EXIT_OK;
}

static int print_some(struct cfi_dump *dump, char **addresses)
{
    int status = CLI_EXIT_OK;
    for (uint64_t address; *addresses && cli_parse_number(*addresses, 16, &address); addresses++) {
        int result = unspool_cfi_find(dump->space, address, row_print, dump);
        if (result < 0)
            status =
                cli_error("%s: %#" PRIx64 ": %s", dump->path, address, unspool_error_text(result));
    }
    return status;
}

static int cfi_run(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return option == 'h' ? cli_help(&cli_cfi) : cli_option_error(&cli_cfi, option, argv);
    if (optind == argc)
        return cli_usage_error(&cli_cfi, "which file?");

    struct cfi_dump dump = {.path = argv[optind]};
    char **addresses = argv + optind + 1;
    for (char **text = addresses; *text; text++) {
        uint64_t address;
        if (!cli_parse_number(*text, 16, &address))
            return cli_usage_error(&cli_cfi, "'%s' is not an address in hex", *text);
    }

    int result = unspool_space_open_file(dump.path, &dump.space);
    if (result < 0)
        return cli_error("cannot open %s: %s", dump.path, cli_file_error_text(dump.path, result));
    dump.arch = unspool_space_arch(dump.space);
    unspool_space_set_warning_handler(dump.space, cli_warn, NULL);
    int status = *addresses ? print_some(&dump, addresses) : print_all(&dump);
    unspool_space_close(dump.space);
    return status;
}

const struct cli_command cli_cfi = {
    .name = "cfi",
    .summary = "Print the unwind rules in an ELF file",
    .help = "Usage: unspool cfi FILE [ADDRESS...]\n"
            "\n"
            "Prints the rows of .eh_frame and .debug_frame, one a line: start and end in hex,\n"
            "the canonical frame address (CFA), then each register that has a rule. With\n"
            "addresses, in hex and as the file has them, prints the row that covers each.\n"
            "\n"
            "Rules:\n"
            "  c-16  Saved at the CFA less 16\n"
            "  v-16  Equal to the CFA less 16\n"
            "  r3    Held in DWARF register 3\n"
            "  exp   Saved at an address that an expression gives\n"
            "  vexp  Equal to an expression\n"
            "  s     Unchanged\n"
            "  u     Lost; for ra, this is the outermost frame\n"
            "\n"
            "Example:\n"
            "  unspool cfi /bin/ls 6312\n",
    .run = cfi_run,
};
