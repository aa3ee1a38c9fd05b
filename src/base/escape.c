/* Decodes UTF-8, and spells out what must not reach a terminal or a JSON reader as it is. */
#include "base/escape.h"

#include <string.h>

size_t utf8_decode(const char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *at = (const uint8_t *)bytes;
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = 2 + (size_t)(at[0] >= 0xe0) + (size_t)(at[0] >= 0xf0);
    if (at[0] < 0xc0 || at[0] >= 0xf8 || length > size)
        return 0;

    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

size_t utf8_encode(uint32_t code, char *bytes)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t tail = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = tail; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[tail] | code);
    return tail + 1;
}

static bool needs_escape(uint32_t code, enum escape_style style)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    return is_control || (style == ESCAPE_JSON && (code == '"' || code == '\\'));
}

/* Spells out what starts `at`. Returns how many bytes that stands for. */
static size_t add_escape(struct text *text, const char *at, enum escape_style style)
{
    if (style == ESCAPE_TEXT) {
        text_add(text, "\\x");
        text_add_hex(text, (uint8_t)*at, 2);
        return 1;
    }
    text_add(text, "\\");
    if (*at == '"' || *at == '\\') {
        text_add_bytes(text, at, 1);
        return 1;
    }
    uint32_t code;
    size_t length = utf8_decode(at, SIZE_MAX, &code);
    text_add(text, "u");
    text_add_hex(text, length ? code : 0xfffd, 4);
    return length ? length : 1;
}

void escape_string(const char *string, enum escape_style style, escape_sink *sink, void *data)
{
    for (;;) {
        const char *start = string;
        uint32_t code;
        size_t length;
        while ((length = utf8_decode(string, SIZE_MAX, &code)) != 0 && !needs_escape(code, style))
            string += length;
        sink(data, start, (size_t)(string - start));
        if (!*string)
            return;
        char buffer[ESCAPE_GROWTH + 1];
        struct text escape = text_over(buffer, sizeof buffer);
        string += add_escape(&escape, string, style);
        sink(data, buffer, escape.length);
    }
}

static void add_piece(void *text, const char *bytes, size_t length)
{
    text_add_bytes(text, bytes, length);
}

void text_add_escaped(struct text *text, const char *string)
{
    escape_string(string, ESCAPE_TEXT, add_piece, text);
}

void text_add_json(struct text *text, const char *string)
{
    text_add(text, "\"");
    escape_string(string, ESCAPE_JSON, add_piece, text);
    text_add(text, "\"");
}

size_t utf8_byte_order_mark_length(const char *bytes, size_t length)
{
    static const char mark[] = "\xef\xbb\xbf";
    return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

void text_cut_with_ellipsis(struct text *text, size_t length)
{
    while (length > 0 && utf8_is_continuation(text->bytes[length]))
        length--;
    text->length = length;
    text_add(text, "...");
}
