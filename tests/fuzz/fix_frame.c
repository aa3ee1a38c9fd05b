/* Fuzzes the rewriting of a log's line: the search for raw frames, colours and JSON. Its modules
 * are stand-ins, so no file is opened. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/fix/frame.h"
#include "cli/fix/line.h"

#define COLOUR "\033[1;31m"

enum {
    MARK_SIZE = 3 /* A byte order mark is one only at the very start. */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct fix_module {
    int calls; /* At every address. */
} only_module;

struct fix_module *fix_module_get(struct fix_modules *modules, const char *path)
{
    (void)modules, (void)path;
    return &only_module;
}

void fix_module_identify(struct fix_module *module, const char *hex, size_t length)
{
    (void)module;
    for (size_t i = 0; i < length; i++) {
        if (hex_digit_value(hex[i]) < 0)
            abort();
    }
}

void fix_module_expect_checksum(struct fix_module *module, const char *hex, size_t length)
{
    fix_module_identify(module, hex, length);
}

void fix_module_set_path(struct fix_module *module, const char *path)
{
    (void)module, (void)path;
}

uint64_t fix_module_start(struct fix_modules *modules, struct fix_module *module)
{
    (void)modules, (void)module;
    return 0;
}

bool fix_module_find_fault(struct fix_modules *modules, struct fix_module *module,
                           const struct faulting_mapping *mapping, uint64_t *address)
{
    (void)modules, (void)module;
    *address = mapping->distance;
    return true;
}

bool fix_module_locate(struct fix_modules *modules, struct fix_module *module, const char *function,
                       uint64_t *offset)
{
    (void)modules, (void)module;
    *offset += strlen(function);
    return true;
}

int fix_module_symbolize(struct fix_modules *modules, struct fix_module *module, uint64_t address,
                         const unspool_location **chain)
{
    static const unspool_location calls[] = {{.function = "inner", .inlined = true},
                                             {.function = "outer", .file = "a.c", .line = 1}};
    (void)modules, (void)address;
    *chain = calls;
    return module->calls;
}

bool fix_module_is_trampoline(struct fix_modules *modules, struct fix_module *module,
                              uint64_t address)
{
    (void)modules, (void)module;
    return address % 2;
}

/* Returns what the filter writes for a line, for the caller to free. */
static char *fixed(struct fixer fixer, const char *line, size_t length, int calls, size_t *size)
{
    char *text;
    FILE *real = stdout;
    stdout = open_memstream(&text, size);
    only_module.calls = calls;
    fix_line(&fixer, line, length, "");
    fclose(stdout);
    stdout = real;
    return text;
}

static void check_spans(const char *line, size_t length)
{
    struct raw_frame frame;
    if (!raw_frame_find(line, length, &frame))
        return;
    const struct span spans[] = {frame.whole, frame.path, frame.function, frame.build_id};
    for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
        if (spans[i].start > spans[i].end || spans[i].end > length)
            abort();
    }
}

static void check_unchanged_without_names(const char *line, size_t length)
{
    size_t size;
    char *text = fixed((struct fixer){0}, line, length, 0, &size);
    if (size != length || memcmp(text, line, length) != 0)
        abort();
    free(text);
}

/* `line` has no codes, and `want` is what it becomes. Here one follows each of its bytes. */
static void check_colour_changes_nothing_else(const char *line, size_t length, const char *want,
                                              size_t want_size)
{
    const size_t code = strlen(COLOUR);
    char *coloured;
    size_t coloured_size;
    FILE *out = open_memstream(&coloured, &coloured_size);
    for (size_t i = 0; i < length; i++)
        fprintf(out, "%c%s", line[i], i >= MARK_SIZE ? COLOUR : "");
    fclose(out);

    size_t size;
    size_t plain = 0;
    char *text = fixed((struct fixer){0}, coloured, coloured_size, 2, &size);
    for (size_t at = 0; at < size; at++) {
        if (strncmp(text + at, COLOUR, code) == 0)
            at += code - 1;
        else
            text[plain++] = text[at];
    }
    if (plain != want_size || memcmp(text, want, plain) != 0)
        abort();
    free(text);
    free(coloured);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *line = (const char *)data;
    check_spans(line, size);
    check_unchanged_without_names(line, size);
    size_t named_size;
    free(fixed((struct fixer){.is_json = true, .is_fix_stacks = true, .omits_inlined_calls = true},
               line, size, 2, &named_size));
    char *named = fixed((struct fixer){0}, line, size, 2, &named_size);
    /* A code between the bytes of a no-break space would make it two other characters. */
    if (!memchr(line, COLOUR[0], size) && !memchr(line, 0xc2, size))
        check_colour_changes_nothing_else(line, size, named, named_size);
    free(named);
    return 0;
}
