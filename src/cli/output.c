/* Colour, and escaping that keeps untrusted names from acting on a terminal or a JSON reader. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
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

static void put_piece(void *stream, const char *bytes, size_t length)
{
    fwrite(bytes, 1, length, stream);
}

void cli_put_text(FILE *stream, const char *text)
{
    escape_string(text, ESCAPE_TEXT, put_piece, stream);
}

void cli_put_json_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    escape_string(text, ESCAPE_JSON, put_piece, stream);
    fputc('"', stream);
}

struct cli_build_id cli_spell_build_id(const uint8_t *bytes, size_t size)
{
    struct cli_build_id id;
    struct text text = text_over(id.text, sizeof id.text);
    text_add_hex_bytes(&text, bytes, size);
    return id;
}
