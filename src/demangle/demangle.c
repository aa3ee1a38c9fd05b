/* Tells the manglings apart, and runs the demangler for one. */
#include "demangle/demangle.h"

#include "base/number.h"
#include "demangle/job.h"

static ALWAYS_INLINE struct demangle_job job_start(char *buffer, size_t size, size_t stack_size)
{
    return (struct demangle_job){
        .buffer = buffer,
        .room = size > 0 ? size - 1 : 0,
        .stack_limit = (uintptr_t)__builtin_frame_address(0) - stack_size,
    };
}

static size_t job_finish(const struct demangle_job *job, size_t size)
{
    size_t length = job->failed || job->length > DEMANGLED_SIZE_MAX ? 0 : job->length;
    if (size > 0)
        job->buffer[min_size(length, job->room)] = '\0';
    return length;
}

static size_t symbol_demangle(const char *mangled, char *buffer, size_t size, size_t stack_size,
                              bool may_map)
{
    struct demangle_job job = job_start(buffer, size, stack_size);
    job.may_map = may_map;
    if (mangled[0] != '_' || (mangled[1] != 'Z' && mangled[1] != 'R'))
        return job_finish(&job, size);

    /* No mangling uses "@", which starts a symbol's version or "@plt". */
    const char *start = mangled + 2;
    const char *end = strchr(start, '@');
    if (!end)
        end = start + strlen(start);

    if (mangled[1] == 'R')
        rust_v0_demangle(&job, start, end);
    else if (!rust_legacy_demangle(&job, start, end))
        itanium_demangle(&job, start, end, false);
    job_say(&job, end);
    return job_finish(&job, size);
}

size_t unspool_demangle(void *data, const char *mangled, char *buffer, size_t size)
{
    (void)data;
    return symbol_demangle(mangled, buffer, size, DEMANGLER_STACK_MAX, false);
}

size_t demangle_with_pages(void *data, const char *mangled, char *buffer, size_t size)
{
    (void)data;
    return symbol_demangle(mangled, buffer, size, DEMANGLER_STACK_MAX, true);
}

size_t unspool_demangle_large(void *data, const char *mangled, char *buffer, size_t size)
{
    (void)data;
    return symbol_demangle(mangled, buffer, size, LARGE_DEMANGLER_STACK_MAX, true);
}

size_t unspool_demangle_type(const char *mangled, char *buffer, size_t size)
{
    struct demangle_job job = job_start(buffer, size, DEMANGLER_STACK_MAX);
    /* GCC puts a star before the name of a type with internal linkage. */
    itanium_demangle(&job, mangled + (mangled[0] == '*'), mangled + strlen(mangled), true);
    return job_finish(&job, size);
}
