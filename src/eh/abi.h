/* The exports of libunspool-eh: level I of the Itanium C++ ABI's exception handling, and what
 * libgcc adds to it. Compilers' own <unwind.h> headers disagree on the types, so they are spelled
 * here. */
#ifndef UNSPOOL_EH_ABI_H
#define UNSPOOL_EH_ABI_H

#include "unspool/base.h"

enum reason {
    REASON_NONE = 0,
    REASON_FOREIGN_EXCEPTION_CAUGHT = 1,
    REASON_FATAL_PHASE2_ERROR = 2,
    REASON_FATAL_PHASE1_ERROR = 3,
    REASON_END_OF_STACK = 5,
    REASON_HANDLER_FOUND = 6,
    REASON_INSTALL_CONTEXT = 7,
    REASON_CONTINUE_UNWIND = 8
};

enum {
    ACTION_SEARCH_PHASE = 1,
    ACTION_CLEANUP_PHASE = 2,
    ACTION_HANDLER_FRAME = 4,
    ACTION_FORCE_UNWIND = 8,
    ACTION_END_OF_STACK = 16
};

enum {
    ABI_VERSION = 1
};

struct context;
struct exception;

typedef enum reason personality_routine(int version, int actions, uint64_t exception_class,
                                        struct exception *exception, struct context *context);
typedef enum reason stop_routine(int version, int actions, uint64_t exception_class,
                                 struct exception *exception, struct context *context,
                                 void *argument);
typedef enum reason trace_routine(struct context *context, void *argument);

/* The last two words are the unwinder's. They hold what libgcc would put there, because either of
 * us may be asked to resume an exception that the other raised. */
struct exception {
    uint64_t exception_class;
    void (*cleanup)(enum reason reason, struct exception *exception);
    stop_routine *stop; /* NULL unless the unwinding is forced. */
    union {
        void *stop_argument;
        uintptr_t handler; /* The identity of the frame that phase 1 found. */
    };
};

struct bases {
    uintptr_t text;
    uintptr_t data;
    uintptr_t function;
};

UNSPOOL_API enum reason _Unwind_RaiseException(struct exception *exception);
UNSPOOL_API enum reason _Unwind_ForcedUnwind(struct exception *exception, stop_routine *stop,
                                             void *argument);
UNSPOOL_API _Noreturn void _Unwind_Resume(struct exception *exception);
UNSPOOL_API enum reason _Unwind_Resume_or_Rethrow(struct exception *exception);
UNSPOOL_API void _Unwind_DeleteException(struct exception *exception);
UNSPOOL_API enum reason _Unwind_Backtrace(trace_routine *trace, void *argument);

UNSPOOL_API uintptr_t _Unwind_GetGR(struct context *context, int number);
UNSPOOL_API void _Unwind_SetGR(struct context *context, int number, uintptr_t value);
UNSPOOL_API uintptr_t _Unwind_GetIP(struct context *context);
UNSPOOL_API uintptr_t _Unwind_GetIPInfo(struct context *context, int *interrupted);
UNSPOOL_API void _Unwind_SetIP(struct context *context, uintptr_t pc);
UNSPOOL_API uintptr_t _Unwind_GetCFA(struct context *context);
UNSPOOL_API uintptr_t _Unwind_GetLanguageSpecificData(struct context *context);
UNSPOOL_API uintptr_t _Unwind_GetRegionStart(struct context *context);
UNSPOOL_API uintptr_t _Unwind_GetDataRelBase(struct context *context);
UNSPOOL_API uintptr_t _Unwind_GetTextRelBase(struct context *context);

UNSPOOL_API const void *_Unwind_Find_FDE(void *address, struct bases *bases);
UNSPOOL_API void *_Unwind_FindEnclosingFunction(void *return_address);

/* `object` is storage that the caller lends until it deregisters: at least six words. A `table` is
 * an array of sections that ends in NULL. */
UNSPOOL_API void __register_frame(const void *section);
UNSPOOL_API void __register_frame_info(const void *section, void *object);
UNSPOOL_API void __register_frame_info_bases(const void *section, void *object, void *text,
                                             void *data);
UNSPOOL_API void __register_frame_table(const void *table);
UNSPOOL_API void __register_frame_info_table(const void *table, void *object);
UNSPOOL_API void __register_frame_info_table_bases(const void *table, void *object, void *text,
                                                   void *data);
UNSPOOL_API void __deregister_frame(const void *begin);
UNSPOOL_API void *__deregister_frame_info(const void *begin);
UNSPOOL_API void *__deregister_frame_info_bases(const void *begin);

#endif
