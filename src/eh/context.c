/* Fills a context from a cursor, reads and writes it for personality routines, and installs it. */
#include "eh/context.h"

#include "base/compiler.h"
#include "base/number.h"

#include <string.h>

#define FLAG_INTERRUPTED (UINTPTR_MAX / 2 + 1)
#define FLAG_HAS_BY_VALUE (FLAG_INTERRUPTED / 2)

/* The registers that carry an exception and its selector to a landing pad. They live in the
 * context, where a private copy of libgcc's _Unwind_SetGR will put them. All others live in the
 * cursor. */
#define EXCEPTION_COLUMN __builtin_eh_return_data_regno(0)
#define SELECTOR_COLUMN __builtin_eh_return_data_regno(1)

/* On every port, libgcc keeps NULL or an address in a stack in this column. We keep the complement
 * of the context's own address, which is neither. */
enum {
    MARK_COLUMN = 5
};

void unwinding_start(struct unwinding *unwinding)
{
    struct context *context = &unwinding->context;
    memset(context, 0, sizeof *context);
    context->registers[MARK_COLUMN] = ~(uintptr_t)context;
    context->by_value[EXCEPTION_COLUMN] = true;
    context->by_value[SELECTOR_COLUMN] = true;
    /* A trampoline's instructions are proof. The other fallbacks are guesses. */
    unspool_cursor_set_fallbacks(&unwinding->cursor, UNSPOOL_FALLBACK_TRAMPOLINE);
}

static int find_procedure(const unspool_cursor *cursor, unspool_procedure *procedure)
{
    int status = unspool_cursor_procedure(cursor, procedure);
    if (status != UNSPOOL_ERROR_NO_UNWIND_DATA)
        return status;
    *procedure = (unspool_procedure){0};
    return 0;
}

/* On s390x the exception's registers are callee-saved, so they start with the frame's values. */
static void load_exception_register(struct unwinding *unwinding, int column)
{
    uint64_t value;
    if (unspool_cursor_get_register(&unwinding->cursor, column, &value) == 0)
        unwinding->context.registers[column] = (uintptr_t)value;
}

static void describe(struct unwinding *unwinding, const unspool_procedure *procedure)
{
    unspool_frame frame;
    unspool_cursor_frame(&unwinding->cursor, &frame);
    struct context *context = &unwinding->context;
    context->sp = (uintptr_t)frame.sp + LIBGCC_CFA_BIAS;
    context->pc = (uintptr_t)frame.pc;
    /* To a personality routine, the pc after a late fault is like a return address. */
    context->flags = FLAG_HAS_BY_VALUE | (frame.lookup_address == frame.pc ? FLAG_INTERRUPTED : 0);
    context->lsda = (uintptr_t)procedure->lsda;
    context->bases.function = (uintptr_t)procedure->start;
    context->arguments_size = (uintptr_t)procedure->arguments_size;
    if (LIBGCC_SAVES_EXCEPTION_REGISTERS) {
        load_exception_register(unwinding, EXCEPTION_COLUMN);
        load_exception_register(unwinding, SELECTOR_COLUMN);
    }
    unwinding->personality = (personality_routine *)(uintptr_t)procedure->personality;
}

int unwinding_describe(struct unwinding *unwinding)
{
    unspool_procedure procedure;
    int status = find_procedure(&unwinding->cursor, &procedure);
    if (status == 0)
        describe(unwinding, &procedure);
    return status;
}

int unwinding_find_personality(struct unwinding *unwinding)
{
    unspool_procedure procedure;
    int status;
    do {
        status = find_procedure(&unwinding->cursor, &procedure);
        if (status < 0)
            return status;
        if (procedure.personality) {
            describe(unwinding, &procedure);
            return 1;
        }
        status = unspool_step(&unwinding->cursor);
    } while (status > 0);
    return status;
}

void unwinding_describe_end(struct unwinding *unwinding)
{
    uint64_t cfa;
    describe(unwinding, &(unspool_procedure){0});
    unwinding->context.pc = 0;
    if (unspool_cursor_cfa(&unwinding->cursor, &cfa) == 0)
        unwinding->context.sp = (uintptr_t)cfa;
}

uintptr_t unwinding_identity(const struct unwinding *unwinding)
{
    /* A function that is interrupted before it builds a frame has its caller's stack pointer. */
    return unwinding->context.sp - (unwinding->context.flags & FLAG_INTERRUPTED ? 1 : 0);
}

/* gdb breaks at a function of this name, and reads its second argument, to follow a throw with
 * `next` or `finish`. */
static NOINLINE __attribute__((used)) void _Unwind_DebugHook(uintptr_t sp, uintptr_t landing_pad)
{
    __asm__ volatile("" : : "r"(sp), "r"(landing_pad));
}

void unwinding_land(struct unwinding *unwinding)
{
    const struct context *context = &unwinding->context;
    const unspool_register changes[] = {
        {EXCEPTION_COLUMN, context->registers[EXCEPTION_COLUMN]},
        {SELECTOR_COLUMN, context->registers[SELECTOR_COLUMN]},
        /* A landing pad expects the arguments of the call that threw to be popped. */
        {UNSPOOL_REGISTER_SP, context->sp - LIBGCC_CFA_BIAS + context->arguments_size},
        {UNSPOOL_REGISTER_PC, context->pc},
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++)
        if (unspool_cursor_set_register(&unwinding->cursor, changes[i].number, changes[i].value))
            return;
    _Unwind_DebugHook(context->sp, context->pc);
    unspool_cursor_resume(&unwinding->cursor, UNSPOOL_RESUME_KEEP_SIGNAL_MASK);
}

/* Returns the cursor that holds a register, or NULL if the context itself does. */
static unspool_cursor *cursor_holding(struct context *context, int number)
{
    if (context->registers[MARK_COLUMN] != ~(uintptr_t)context || number == EXCEPTION_COLUMN ||
        number == SELECTOR_COLUMN)
        return NULL;
    return &CONTAINER_OF(context, struct unwinding, context)->cursor;
}

/* Returns where a context keeps a register's value, or NULL if it has none. */
static uintptr_t *register_home(struct context *context, int number)
{
    if (number < 0 || number >= LIBGCC_COLUMNS)
        return NULL;
    if (context->flags & FLAG_HAS_BY_VALUE && context->by_value[number])
        return &context->registers[number];
    return pointer_to(context->registers[number]);
}

/* The ABI has no way to fail, so a register with no known value reads as 0. */
uintptr_t _Unwind_GetGR(struct context *context, int number)
{
    const unspool_cursor *cursor = cursor_holding(context, number);
    if (cursor) {
        uint64_t value;
        return unspool_cursor_get_register(cursor, number, &value) == 0 ? (uintptr_t)value : 0;
    }
    const uintptr_t *home = register_home(context, number);
    return home ? *home : 0;
}

void _Unwind_SetGR(struct context *context, int number, uintptr_t value)
{
    unspool_cursor *cursor = cursor_holding(context, number);
    if (cursor) {
        unspool_cursor_set_register(cursor, number, value);
        return;
    }
    uintptr_t *home = register_home(context, number);
    if (home)
        *home = value;
}

uintptr_t _Unwind_GetIP(struct context *context)
{
    return context->pc;
}

uintptr_t _Unwind_GetIPInfo(struct context *context, int *interrupted)
{
    *interrupted = (context->flags & FLAG_INTERRUPTED) != 0;
    return context->pc;
}

void _Unwind_SetIP(struct context *context, uintptr_t pc)
{
    context->pc = pc;
}

uintptr_t _Unwind_GetCFA(struct context *context)
{
    return context->sp;
}

uintptr_t _Unwind_GetLanguageSpecificData(struct context *context)
{
    return context->lsda;
}

uintptr_t _Unwind_GetRegionStart(struct context *context)
{
    return context->bases.function;
}

uintptr_t _Unwind_GetDataRelBase(struct context *context)
{
    return context->bases.data;
}

uintptr_t _Unwind_GetTextRelBase(struct context *context)
{
    return context->bases.text;
}
