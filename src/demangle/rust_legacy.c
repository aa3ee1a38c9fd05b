/* Rust's legacy mangling: a C++ nested name whose last part is a hash, with punctuation escaped. */
#include "demangle/job.h"

enum {
    HASH_LENGTH = sizeof "h0123456789abcdef" - 1,
    CODE_POINT_DIGITS_MAX = 6,
};

/* Reads a length and that many bytes. Returns the bytes, which end at the new `*at`, or NULL. */
static const char *segment_read(const char **at, const char *end)
{
    size_t length = 0;
    for (; *at < end && is_digit(**at) && length <= (size_t)(end - *at); ++*at)
        length = length * 10 + (size_t)(**at - '0');
    if (length == 0 || length > (size_t)(end - *at))
        return NULL;
    *at += length;
    return *at - length;
}

static bool is_hash(const char *at, const char *end)
{
    if (end - at != HASH_LENGTH || *at++ != 'h')
        return false;
    while (at < end && lower_hex_value(*at) >= 0)
        at++;
    return at == end;
}

/* Returns the character that the text between two dollar signs stands for, or 0. */
static uint32_t escape_decode(const char *at, const char *end)
{
    static const struct {
        char code[3], character;
    } escapes[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                   {"GT", '>'}, {"LP", '('}, {"RP", ')'}};
    if (end - at == 1 && *at == 'C')
        return ',';
    for (size_t i = 0; end - at == 2 && i < sizeof escapes / sizeof *escapes; i++)
        if (memcmp(at, escapes[i].code, 2) == 0)
            return (uint32_t)escapes[i].character;

    if (*at++ != 'u' || end - at > CODE_POINT_DIGITS_MAX)
        return 0;
    uint32_t code = 0;
    for (; at < end && lower_hex_value(*at) >= 0; at++)
        code = code * 16 + (uint32_t)lower_hex_value(*at);
    return at == end && is_printable_code_point(code) ? code : 0;
}

static void segment_print(struct demangle_job *job, const char *at, const char *end)
{
    /* A segment that would start with an escape gets an underscore, to be an identifier. */
    if (end - at >= 2 && at[0] == '_' && at[1] == '$')
        at++;
    while (at < end) {
        const char *close = *at == '$' ? memchr(at + 1, '$', (size_t)(end - at - 1)) : NULL;
        uint32_t code = close ? escape_decode(at + 1, close) : 0;
        if (code) {
            job_say_utf8(job, code);
            at = close + 1;
        } else if (end - at >= 2 && at[0] == '.' && at[1] == '.') {
            job_say(job, "::");
            at += 2;
        } else {
            job_put(job, *at++);
        }
    }
}

bool rust_legacy_demangle(struct demangle_job *job, const char *start, const char *end)
{
    if (end - start <= HASH_LENGTH + 1 || *start++ != 'N')
        return false;
    /* Nearly every C++ name is told apart here, without reading its parts. */
    if (!is_hash(end - 1 - HASH_LENGTH, end - 1) && !memchr(start, '.', (size_t)(end - start)))
        return false;
    const char *at = start, *last = NULL, *path_end = start;
    while (at < end && is_digit(*at)) {
        path_end = at;
        if (!(last = segment_read(&at, end)))
            return false;
    }
    /* What follows a dot was added by the optimizer, as in ".llvm.123", and is left out. */
    if (path_end == start || at == end || *at != 'E' || (at + 1 < end && at[1] != '.') ||
        !is_hash(last, at))
        return false;

    for (at = start; at < path_end;) {
        if (at > start)
            job_say(job, "::");
        const char *segment = segment_read(&at, end);
        segment_print(job, segment, at);
    }
    return true;
}
