/* Shortens the names in a flame graph. A long name loses its template arguments and its parameters.
 * Where that makes two alike, each gets back the few words where it first parts from the other. */
#include "cli/report/brief_names.h"

#include "base/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_NAME_LENGTH = 32,
    DISTINCTION_SIZE = 24, /* Bytes kept from where two names part, at least. */
    WORD_SIZE_MAX = 40
};

#define ELLIPSIS "\xe2\x80\xa6"

struct brief_name {
    const char *brief;
    const char *whole;
    uint32_t id;
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* Returns the length of the list in <> or () that `text` starts with, or 0 if it has no end. */
static size_t list_length(const char *text)
{
    const char open = text[0], close = open == '<' ? '>' : ')';
    size_t depth = 0;
    for (size_t i = 0; text[i]; i++) {
        depth += text[i] == open;
        if (text[i] == close && text[i - 1] != '-' && --depth == 0)
            return i + 1;
    }
    return 0;
}

/* A bracket that follows no word is part of the name, as in Go's (*T).f and Rust's <T as U>::f. */
static const char *drop_lists(struct profile *profile, const char *whole)
{
    static const char keyword[] = "operator";
    const size_t keyword_length = sizeof keyword - 1;
    if (strlen(whole) <= SHORT_NAME_LENGTH)
        return whole;
    char *brief = must_have(malloc(strlen(whole) + 1));
    size_t length = 0;
    bool has_ends = true;
    for (const char *at = whole; *at;) {
        bool is_list = (*at == '<' || *at == '(') && length > 0 && has_ends &&
                       (is_word_byte(brief[length - 1]) || (*at == '(' && !strchr(":. ", at[-1])));
        if (length >= keyword_length &&
            !memcmp(brief + length - keyword_length, keyword, keyword_length))
            is_list = false;
        const size_t skipped = is_list ? list_length(at) : 0;
        has_ends &= !is_list || skipped > 0;
        at += skipped;
        if (skipped == 0)
            brief[length++] = *at++;
    }
    const char *copy = profile_intern(profile, brief, length);
    free(brief);
    return copy;
}

static int compare_names(const void *left, const void *right)
{
    const struct brief_name *a = left, *b = right;
    int order = strcmp(a->brief, b->brief);
    return order ? order : strcmp(a->whole, b->whole);
}

/* Returns the index of the first byte in which the names differ. */
static size_t parting(const char *a, const char *b)
{
    size_t index = 0;
    while (a[index] && a[index] == b[index])
        index++;
    return index;
}

/* Returns `brief`, followed by the words of `whole` that are around `index`. */
static const char *add_words_at(struct profile *profile, const char *brief, const char *whole,
                                size_t index)
{
    size_t start = index, end = index + strnlen(whole + index, DISTINCTION_SIZE);
    while (start > 0 && is_word_byte(whole[start - 1]) &&
           (index - start < WORD_SIZE_MAX || (unsigned char)whole[start] >= 0x80))
        start--;
    while ((unsigned char)whole[end] >= 0x80)
        end++;
    return profile_format(profile, "%s " ELLIPSIS "%.*s", brief, (int)(end - start), whole + start);
}

/* Among sorted names, one is told from all others by where it parts from its two neighbours. */
static const char *distinguish(struct profile *profile, const struct brief_name *name,
                               const struct brief_name *before, const struct brief_name *after)
{
    size_t first = SIZE_MAX, last = 0;
    for (int side = 0; side < 2; side++) {
        const struct brief_name *other = side ? after : before;
        if (!other || other->brief != name->brief)
            continue;
        const size_t index = parting(name->whole, other->whole);
        first = min_size(first, index);
        last = index > last ? index : last;
    }
    if (first == SIZE_MAX)
        return name->brief;
    const char *brief = add_words_at(profile, name->brief, name->whole, first);
    return last >= first + DISTINCTION_SIZE ? add_words_at(profile, brief, name->whole, last)
                                            : brief;
}

const char **brief_names(struct profile *profile)
{
    const size_t count = profile->functions.count;
    struct brief_name *names = profile_allocate(profile, (count + 1) * sizeof *names);
    const char **result = profile_allocate(profile, (count + 1) * sizeof *result);
    for (size_t i = 0; i < count; i++) {
        const char *whole = profile_escape(profile, profile->functions.items[i]->name);
        names[i] = (struct brief_name){drop_lists(profile, whole), whole, (uint32_t)i + 1};
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && names[end].whole == names[first].whole)
            end++;
        const char *name = distinguish(profile, &names[first], first > 0 ? &names[first - 1] : NULL,
                                       end < count ? &names[end] : NULL);
        for (size_t i = first; i < end; i++)
            result[names[i].id] = name;
    }
    return result;
}
