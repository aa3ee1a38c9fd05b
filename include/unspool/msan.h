/* For programs built with MemorySanitizer, which cannot see what an uninstrumented library writes.
 * These macros mark the results of the calls that walk, name and open spaces as initialized. In
 * other builds this header is empty. */
#ifndef UNSPOOL_MSAN_H
#define UNSPOOL_MSAN_H

#ifdef __has_feature
#if __has_feature(memory_sanitizer)

#include "backtrace.h"
#include "cache.h"
#include "exception.h"
#include "remote.h"
#include "script.h"
#include "stack_id.h"
#include "symbol.h"

#include <sanitizer/msan_interface.h>

static inline void *unspool_mark_written_(void *result, size_t size)
{
    if (result)
        __msan_unpoison(result, size);
    return result;
}

/* Each argument is still evaluated once. */
#define UNSPOOL_OUT_(type, result) ((type *)unspool_mark_written_(result, sizeof(type)))
#define UNSPOOL_OUTS_(type, results) ((type *)unspool_mark_written_(results, count_ * sizeof(type)))
#define UNSPOOL_COUNTED_(count, call)                                                              \
    __extension__({                                                                                \
        size_t count_ = (count);                                                                   \
        call;                                                                                      \
    })

#define unspool_backtrace(pcs, capacity, skip, stop)                                               \
    UNSPOOL_COUNTED_(capacity, unspool_backtrace(UNSPOOL_OUTS_(void *, pcs), count_, skip,         \
                                                 UNSPOOL_OUT_(int, stop)))
#define unspool_backtrace_context(context, pcs, capacity, skip, stop)                              \
    UNSPOOL_COUNTED_(capacity, unspool_backtrace_context(context, UNSPOOL_OUTS_(void *, pcs),      \
                                                         count_, skip, UNSPOOL_OUT_(int, stop)))
#define unspool_cursor_backtrace(cursor, frames, capacity, stop)                                   \
    UNSPOOL_COUNTED_(capacity,                                                                     \
                     unspool_cursor_backtrace(cursor, UNSPOOL_OUTS_(unspool_frame, frames),        \
                                              count_, UNSPOOL_OUT_(int, stop)))
#define unspool_cursor_frame(cursor, frame)                                                        \
    unspool_cursor_frame(cursor, UNSPOOL_OUT_(unspool_frame, frame))
#define unspool_cursor_get_register(cursor, number, value)                                         \
    unspool_cursor_get_register(cursor, number, UNSPOOL_OUT_(uint64_t, value))
#define unspool_cursor_locate_register(cursor, number, address)                                    \
    unspool_cursor_locate_register(cursor, number, UNSPOOL_OUT_(uint64_t, address))
#define unspool_cursor_cfa(cursor, cfa) unspool_cursor_cfa(cursor, UNSPOOL_OUT_(uint64_t, cfa))
#define unspool_cursor_procedure(cursor, procedure)                                                \
    unspool_cursor_procedure(cursor, UNSPOOL_OUT_(unspool_procedure, procedure))
#define unspool_space_procedure(space, address, procedure)                                         \
    unspool_space_procedure(space, address, UNSPOOL_OUT_(unspool_procedure, procedure))
#define unspool_space_module(space, address, found)                                                \
    unspool_space_module(space, address, UNSPOOL_OUT_(unspool_module, found))
#define unspool_space_read(space, address, buffer, size)                                           \
    UNSPOOL_COUNTED_(size, unspool_space_read(space, address, UNSPOOL_OUTS_(char, buffer), count_))
#define unspool_space_open_file(path, space)                                                       \
    unspool_space_open_file(path, UNSPOOL_OUT_(unspool_space *, space))
#define unspool_space_open_process(tid, options, space)                                            \
    unspool_space_open_process(tid, options, UNSPOOL_OUT_(unspool_space *, space))
#define unspool_space_open_core(path, options, space)                                              \
    unspool_space_open_core(path, options, UNSPOOL_OUT_(unspool_space *, space))
#define unspool_space_open_snapshot(arch, options, space)                                          \
    unspool_space_open_snapshot(arch, options, UNSPOOL_OUT_(unspool_space *, space))
#define unspool_space_open_callbacks(arch, callbacks, options, space)                              \
    unspool_space_open_callbacks(arch, callbacks, options, UNSPOOL_OUT_(unspool_space *, space))
#define unspool_threads_open(space, options, threads)                                              \
    unspool_threads_open(space, options, UNSPOOL_OUT_(unspool_threads *, threads))
#define unspool_cache_get_counters(space, counters)                                                \
    unspool_cache_get_counters(space, UNSPOOL_OUT_(unspool_cache_counters, counters))
#define unspool_function_name(space, address, name, size, offset)                                  \
    UNSPOOL_COUNTED_(size, unspool_function_name(space, address, UNSPOOL_OUTS_(char, name),        \
                                                 count_, UNSPOOL_OUT_(uint64_t, offset)))
#define unspool_symbolizer_open(space, options, symbolizer)                                        \
    unspool_symbolizer_open(space, options, UNSPOOL_OUT_(unspool_symbolizer *, symbolizer))
#define unspool_symbolize(symbolizer, address, chain)                                              \
    unspool_symbolize(symbolizer, address, UNSPOOL_OUT_(const unspool_location *, chain))
#define unspool_symbolize_in_module(symbolizer, within, address, chain)                            \
    unspool_symbolize_in_module(symbolizer, within, address,                                       \
                                UNSPOOL_OUT_(const unspool_location *, chain))
#define unspool_exception_get_frames(frames, capacity, stop)                                       \
    UNSPOOL_COUNTED_(capacity, unspool_exception_get_frames(UNSPOOL_OUTS_(unspool_frame, frames),  \
                                                            count_, UNSPOOL_OUT_(int, stop)))
#define unspool_script_backtrace(cursor, tid, frames, capacity, stop)                              \
    UNSPOOL_COUNTED_(capacity,                                                                     \
                     unspool_script_backtrace(cursor, tid, UNSPOOL_OUTS_(unspool_frame, frames),   \
                                              count_, UNSPOOL_OUT_(int, stop)))
#define unspool_script_location(space, frame, location, language)                                  \
    unspool_script_location(space, frame, UNSPOOL_OUT_(unspool_location, location),                \
                            UNSPOOL_OUT_(const char *, language))
#define unspool_stack_table_open(size, table)                                                      \
    unspool_stack_table_open(size, UNSPOOL_OUT_(unspool_stack_table *, table))
#define unspool_stack_id_frames(table, id, pcs, capacity, stop)                                    \
    UNSPOOL_COUNTED_(capacity, unspool_stack_id_frames(table, id, UNSPOOL_OUTS_(void *, pcs),      \
                                                       count_, UNSPOOL_OUT_(int, stop)))

#endif
#endif

#endif
