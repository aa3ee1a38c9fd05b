/* Untrusted names stay text on a terminal and in JSON. */
#include "cli/cli.h"
#include "support/table.h"

static const struct escape {
    const char *name;
    const char *input;
    const char *text;
    const char *json;
} escapes[] = {
    {"plain_text", "main (a b.c)", "main (a b.c)", "\"main (a b.c)\""},
    {"empty_text", "", "", "\"\""},
    {"quotes_and_backslashes", "a\"b\\", "a\"b\\", "\"a\\\"b\\\\\""},
    {"terminal_controls", "\033[2J\n\177", "\\x1b[2J\\x0a\\x7f", "\"\\u001b[2J\\u000a\\u007f\""},
    {"a_c1_control", "\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\""},
    {"valid_utf8", "é€😀", "é€😀", "\"é€😀\""},
    {"a_cut_sequence", "\xe2\x82", "\\xe2\\x82", "\"\\ufffd\\ufffd\""},
    {"an_overlong_quote", "\xc0\xa2", "\\xc0\\xa2", "\"\\ufffd\\ufffd\""},
    {"a_surrogate", "\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""},
};

static void assert_written(void (*put)(FILE *, const char *), const char *input, const char *want)
{
    char output[64] = "";
    FILE *stream = fmemopen(output, sizeof output, "w");
    put(stream, input);
    fclose(stream);
    assert_string_equal(output, want);
}

static void check_escape(void **state)
{
    const struct escape *escape = *state;
    assert_written(cli_put_text, escape->input, escape->text);
    assert_written(cli_put_json_string, escape->input, escape->json);
}

int main(void)
{
    return RUN_TABLE(escapes, check_escape) != 0;
}
