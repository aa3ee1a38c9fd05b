/* One run of a demangler: where it writes, and what it may spend.
 *
 * A mangled name can refer back to its own parts, so a few hundred bytes can nest without end or
 * spell gigabytes. Each recursive function therefore calls job_step, which bounds stack and time.
 */
#ifndef UNSPOOL_DEMANGLE_JOB_H
#define UNSPOOL_DEMANGLE_JOB_H

#include "base/compiler.h"
#include "base/text.h"
#include "demangle/demangle.h"

#include <string.h>

enum {
    DEMANGLER_STEPS_MAX = 1 << 21,
    /* Recursion stops this deep. The calls that it makes there take under 1 KiB more. */
    DEMANGLER_STACK_MAX = 11 * 1024,
    LARGE_DEMANGLER_STACK_MAX = 63 * 1024,
    /* A C++ name's tree has this many nodes at most on the stack, and offsets of 16 bits. */
    DEMANGLER_NODES_MAX = 1024,
    MANGLED_SIZE_MAX = 65535,
    PUNYCODE_LENGTH_MAX = 128,

    WORD_COPY_SIZE = 32,
};

struct demangle_job {
    char *buffer;
    size_t room;   /* The size of `buffer`, less its terminator. */
    size_t length; /* Of all that was written, whether or not it fitted. */
    uintptr_t stack_limit;
    uint32_t steps;
    char last; /* The last character written. */
    bool failed;
    bool may_map; /* Whether a large tree may lie in pages of its own. */
};

/* Returns false if the job has failed, or must now. The stack is measured rather than counted in
 * calls, so that the bound holds with any compiler and CPU. */
static ALWAYS_INLINE bool job_step(struct demangle_job *job)
{
    if (UNLIKELY(++job->steps > DEMANGLER_STEPS_MAX) ||
        UNLIKELY((uintptr_t)__builtin_frame_address(0) < job->stack_limit))
        job->failed = true;
    return !job->failed;
}

static inline void job_put(struct demangle_job *job, char character)
{
    size_t offset = job->length++;
    job->last = character;
    if (offset < job->room)
        job->buffer[offset] = character;
}

/* Writes `string` up to its end or a `stop`, and returns where that is. */
static ALWAYS_INLINE const char *job_say_until(struct demangle_job *job, const char *string,
                                               char stop)
{
    char *buffer = job->buffer;
    size_t start = job->length, length = start, room = job->room;
    for (; *string && *string != stop; string++, length++)
        if (length < room)
            buffer[length] = *string;
    job->length = length;
    if (length > start)
        job->last = string[-1];
    return string;
}

static ALWAYS_INLINE void job_put_two(struct demangle_job *job, char first, char second)
{
    char *buffer = job->buffer;
    size_t offset = job->length, room = job->room;
    job->length = offset + 2;
    job->last = second;
    if (LIKELY(offset + 2 <= room))
        memcpy(buffer + offset, (char[]){first, second}, 2);
    else if (offset < room)
        buffer[offset] = first;
}

void job_write(struct demangle_job *job, const char *bytes, size_t length);
void job_say(struct demangle_job *job, const char *string);
void job_say_number(struct demangle_job *job, uint64_t number);
void job_say_utf8(struct demangle_job *job, uint32_t code_point);

/* Writes a word that is not empty, where `readable` bytes can be read. Most words are short, and
 * copying a fixed size saves a call and a branch that predicts badly. */
static ALWAYS_INLINE void job_write_word(struct demangle_job *job, const char *word, size_t length,
                                         size_t readable)
{
    size_t offset = job->length;
    if (length > WORD_COPY_SIZE || readable < WORD_COPY_SIZE ||
        offset + WORD_COPY_SIZE > job->room) {
        job_write(job, word, length);
        return;
    }
    job->length = offset + length;
    job->last = word[length - 1];
    memcpy(job->buffer + offset, word, WORD_COPY_SIZE);
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool is_lower(char character)
{
    return character >= 'a' && character <= 'z';
}

static inline bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static inline bool is_word_character(char character)
{
    return is_lower(character) || is_upper(character) || is_digit(character) || character == '_';
}

/* Returns the value of a lower-case hex digit, or -1. */
static inline int lower_hex_value(char character)
{
    return is_upper(character) ? -1 : hex_digit_value(character);
}

/* Tells whether this is a Unicode scalar value that is safe to show: not a control character. */
static inline bool is_printable_code_point(uint64_t code)
{
    return (code >= ' ' && code < 0x7f) || (code >= 0xa0 && code < 0xd800) ||
           (code >= 0xe000 && code <= 0x10ffff);
}

/* The demanglers. Each takes the bytes from `start`, which follows the scheme's prefix, to `end`,
 * and fails the job if they are not one whole name. */
void itanium_demangle(struct demangle_job *job, const char *start, const char *end, bool is_type);
void rust_v0_demangle(struct demangle_job *job, const char *start, const char *end);

/* Rust's legacy names are valid C++ ones. Returns false, with nothing written, for any other. */
bool rust_legacy_demangle(struct demangle_job *job, const char *start, const char *end);

#endif
