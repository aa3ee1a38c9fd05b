/* Writes a demangler's output. */
#include "demangle/job.h"

#include "base/escape.h"
#include "base/number.h"
#include "base/text.h"

void job_write(struct demangle_job *job, const char *bytes, size_t length)
{
    size_t offset = job->length;
    job->failed |= offset > DEMANGLED_SIZE_MAX;
    if (length == 0 || job->failed)
        return;
    job->length += length;
    job->last = bytes[length - 1];
    if (offset < job->room)
        memcpy(job->buffer + offset, bytes, min_size(length, job->room - offset));
}

void job_say(struct demangle_job *job, const char *string)
{
    job_write(job, string, strlen(string));
}

void job_say_number(struct demangle_job *job, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    struct text text = text_over(digits, sizeof digits);
    text_add_decimal(&text, number, 0);
    job_write(job, digits, text.length);
}

void job_say_utf8(struct demangle_job *job, uint32_t code_point)
{
    char bytes[4];
    job_write(job, bytes, utf8_encode(code_point, bytes));
}
