/* Shortens a readable name. It works on text, so it serves names from debug data too. */
#include "demangle/job.h"

#include "base/number.h"

#include "base/escape.h"
#include "unspool/demangle.h"

enum {
    /* Deeper template arguments are never worth their room in a name that is too long. */
    SHOWN_DEPTH_MAX = 4,
};

static const char ellipsis[] = "...";

/* How much of a name to show. */
struct detail {
    unsigned depth; /* Of template arguments. */
    bool has_parameters;
};

/* Returns the length of the token at `at`. Angle brackets that pair with nothing are taken into a
 * longer token: those of "operator<", of "->", and of an expression such as "(a)<(b)". */
static size_t token_length(const char *at)
{
    static const char keyword[] = "operator";
    if (at[0] == '-' && at[1] == '>')
        return 2;
    if (at[0] == ')') {
        size_t length = 1 + strspn(at + 1, "<=>");
        bool is_operator = at[1] == '<' || at[length - 1] == '=' ||
                           (at[1] == '>' && at[length] == '(' && is_digit(at[length + 1]));
        return is_operator ? length : 1;
    }
    size_t length = 0;
    while (is_word_character(at[length]))
        length++;
    if (length != sizeof keyword - 1 || memcmp(at, keyword, length) != 0)
        return length > 0 ? length : 1;

    const char *symbol = at + length;
    if (strncmp(symbol, "<=>", 3) == 0)
        return length + 3;
    if (symbol[0] == '<' || symbol[0] == '>')
        return length + (symbol[1] == symbol[0] ? 2 : 1);
    return length;
}

/* Returns the bracket that closes the one at `at`, or the end of the string. */
static const char *bracket_match(const char *at)
{
    char open = *at, close = open == '<' ? '>' : ')';
    for (size_t depth = 0; *at; at += token_length(at)) {
        depth += *at == open;
        if (*at == close && --depth == 0)
            break;
    }
    return at;
}

/* Writes `name` with the contents of some brackets left out, from its byte `skipped` on. */
static void fold(struct demangle_job *job, const char *name, struct detail detail, size_t skipped)
{
    /* This wraps around, so that what comes before `skipped` lies outside the buffer. */
    job->length -= skipped;
    unsigned depth = 0;
    for (const char *at = name; *at;) {
        /* Rust's "<Type as Trait>::method" follows no name, and is a scope, not an argument. */
        bool is_scope = at == name;
        bool is_folded = *at == '<' ? !is_scope && depth >= detail.depth
                                    : *at == '(' && !detail.has_parameters && at > name &&
                                          at[-1] != ' ' && at[-1] != ':';
        const char *close = is_folded ? bracket_match(at) : at;
        if (close - at > (ptrdiff_t)sizeof ellipsis) {
            job_put(job, *at);
            for (const char *dot = ellipsis; *dot; dot++)
                job_put(job, *dot);
            if (*close)
                job_put(job, *close++);
            at = close;
            continue;
        }
        if (*at == '<' && !is_scope)
            depth++;
        else if (*at == '>' && depth > 0)
            depth--;
        for (size_t left = token_length(at); left > 0; left--)
            job_put(job, *at++);
    }
}

/* The buffer holds the start of a folded name of `length` bytes. Puts its end in the second half.
 */
static size_t cut_middle(char *buffer, size_t room, const char *name, size_t length)
{
    if (room < sizeof ellipsis)
        return 0;
    size_t head = (room - strlen(ellipsis)) / 2;
    while (head > 0 && utf8_is_continuation(buffer[head]))
        head--;
    memcpy(buffer + head, ellipsis, sizeof ellipsis);
    head += strlen(ellipsis);

    struct demangle_job tail = {.buffer = buffer + head, .room = room - head};
    fold(&tail, name, (struct detail){0}, length - tail.room);
    size_t broken = 0;
    while (broken < tail.room && utf8_is_continuation(tail.buffer[broken]))
        broken++;
    memmove(tail.buffer, tail.buffer + broken, tail.room - broken);
    return room - broken;
}

size_t unspool_shorten_name(const char *name, char *buffer, size_t size)
{
    if (size == 0)
        return 0;
    size_t length = strlen(name);
    memcpy(buffer, name, min_size(length, size));
    for (int depth = SHOWN_DEPTH_MAX; depth >= -1 && length >= size; depth--) {
        struct demangle_job job = {.buffer = buffer, .room = size - 1};
        fold(&job, name, (struct detail){depth > 0 ? (unsigned)depth : 0, depth >= 0}, 0);
        length = job.length;
    }
    if (length >= size)
        length = cut_middle(buffer, size - 1, name, length);
    buffer[length] = '\0';
    return length;
}
