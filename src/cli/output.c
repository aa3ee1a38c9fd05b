/* Colour, and escaping that keeps untrusted names from acting on a terminal or a JSON reader. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static bool takes_color(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((no_color && no_color[0]) || (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    return isatty(fileno(stream));
}

void cli_set_style(FILE *stream, enum cli_style style)
{
    static const int codes[] = {[CLI_PLAIN] = 0, [CLI_BOLD] = 1, [CLI_DIM] = 2};
    /* Remembered, because asking is a system call and a style is set several times a line. */
    static FILE *last_stream;
    static bool has_color;
    if (stream != last_stream) {
        last_stream = stream;
        has_color = takes_color(stream);
    }
    if (has_color)
        fprintf(stream, "\033[%dm", codes[style]);
}

/* Decodes one character as RFC 3629 defines it. Returns its length, or 0 if it is invalid. */
static size_t utf8_decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

/* Writes the printable characters at the start of `text`, stopping also at any of `stops`.
 * Returns the rest. */
static const unsigned char *put_printable(FILE *stream, const unsigned char *text,
                                          const char *stops)
{
    const unsigned char *end = text;
    uint32_t code;
    for (size_t length; (length = utf8_decode(end, &code)) != 0; end += length) {
        if (is_control(code) || strchr(stops, *end))
            break;
    }
    fwrite(text, 1, (size_t)(end - text), stream);
    return end;
}

void cli_put_text(FILE *stream, const char *text)
{
    const unsigned char *rest = (const unsigned char *)text;
    while (*(rest = put_printable(stream, rest, "")))
        fprintf(stream, "\\x%02x", *rest++);
}

void cli_put_json_string(FILE *stream, const char *text)
{
    const unsigned char *rest = (const unsigned char *)text;
    fputc('"', stream);
    while (*(rest = put_printable(stream, rest, "\"\\"))) {
        uint32_t code;
        size_t length = utf8_decode(rest, &code);
        if (length == 0)
            fputs("\\ufffd", stream);
        else if (is_control(code))
            fprintf(stream, "\\u%04x", (unsigned)code);
        else
            fprintf(stream, "\\%c", *rest);
        rest += length ? length : 1;
    }
    fputc('"', stream);
}

struct cli_build_id cli_spell_build_id(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    struct cli_build_id id = {""};
    for (size_t i = 0; i < size && i < UNSPOOL_BUILD_ID_MAX; i++) {
        id.text[2 * i] = digits[bytes[i] >> 4];
        id.text[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    return id;
}
