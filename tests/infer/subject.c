/* One function for each shape of frame and of control flow that compilers make. */
#include "infer/subject.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support/live.h"

volatile struct shadow_frame shadow[SHADOW_LIMIT];
volatile size_t shadow_depth;
static volatile unsigned sink;

#define ENTER(own)                                                                                 \
    (shadow[shadow_depth].function = (uintptr_t)(own),                                             \
     shadow[shadow_depth].return_address = RETURN_ADDRESS(), shadow_depth++)
#define LEAVE() shadow_depth--

static unsigned dispatch(unsigned seed, unsigned depth);

static KEEP unsigned leaf(unsigned seed)
{
    ENTER(leaf);
    for (unsigned i = 0; i < (seed & 15); i++)
        sink = seed * 31 + i;
    LEAVE();
    return seed * 1664525 + 1013904223;
}

static KEEP unsigned many_registers(unsigned seed, unsigned depth)
{
    ENTER(many_registers);
    unsigned a = leaf(seed), b = leaf(a), c = leaf(b), d = leaf(c), e = leaf(d);
    double scale = a * 0.5;
    unsigned result = dispatch(e, depth) + (a ^ b) * c + d * e + (unsigned)(scale / 4);
    LEAVE();
    return result;
}

static KEEP unsigned large_frame(unsigned seed, unsigned depth)
{
    ENTER(large_frame);
    unsigned char block[9000];
    memset(block, (int)seed, 64 + seed % 64);
    ESCAPE(block);
    unsigned result = dispatch(leaf(seed), depth) + block[5];
    LEAVE();
    return result;
}

static KEEP unsigned resized(unsigned seed, unsigned depth)
{
    ENTER(resized);
    if (seed & 0x100)
        ESCAPE(__builtin_alloca(16 + seed % 200));
    unsigned result = dispatch(leaf(seed), depth) + 1;
    LEAVE();
    return result;
}

static KEEP unsigned realigned(unsigned seed, unsigned depth)
{
    ENTER(realigned);
    _Alignas(128) char block[128];
    ESCAPE(block);
    ESCAPE(__builtin_alloca(16 + seed % 64));
    unsigned result = dispatch(leaf(seed), depth) + 2;
    LEAVE();
    return result;
}

static KEEP unsigned variadic(unsigned count, ...)
{
    ENTER(variadic);
    va_list arguments;
    va_start(arguments, count);
    unsigned sum = 0;
    while (count-- > 0)
        sum += leaf(va_arg(arguments, unsigned));
    va_end(arguments);
    LEAVE();
    return sum;
}

KEEP unsigned subject_tail_call(unsigned seed, unsigned depth)
{
    ENTER(subject_tail_call);
    static unsigned (*volatile const next)(unsigned, unsigned) = resized;
    seed = variadic(9, seed, 1U, 2U, 3U, 4U, 5U, 6U, 7U, depth);
    LEAVE();
    return seed & 0x40 ? next(seed, depth) : many_registers(seed, depth);
}

static KEEP unsigned threaded_interpreter(unsigned seed, unsigned depth)
{
    ENTER(threaded_interpreter);
    static const void *const operations[] = {&&add, &&mix, &&call, &&halt};
    unsigned long program = (seed & 0x1111) | 2U << 16 | 3U << 18;
#define NEXT() __extension__({ goto *operations[(program >>= 2) & 3]; })
    NEXT();
add:
    seed += sink;
    NEXT();
mix:
    seed = leaf(seed);
    NEXT();
call:
    seed += dispatch(seed, depth);
    NEXT();
halt:
    LEAVE();
    return seed;
}

static KEEP unsigned dispatch(unsigned seed, unsigned depth)
{
    if (depth == 0)
        return seed;
    ENTER(dispatch);
    if (depth > SHADOW_LIMIT)
        abort();
    switch (seed >> 12 & 7) {
    case 0:
        seed = many_registers(seed, depth - 1) + 3;
        break;
    case 1:
        seed = large_frame(seed, depth - 1) ^ 5;
        break;
    case 2:
        seed = resized(seed, depth - 1) * 7;
        break;
    case 3:
        seed = realigned(seed, depth - 1) - 9;
        break;
    case 4:
        seed = ~subject_tail_call(seed, depth - 1);
        break;
    case 5:
        seed = threaded_interpreter(seed, depth - 1) << 1;
        break;
    default:
        seed = leaf(seed);
    }
    LEAVE();
    return seed;
}

static KEEP _Noreturn void endless(void (*between_rounds)(void))
{
    ENTER(endless);
    for (unsigned seed = 1;; between_rounds())
        for (unsigned i = 0; i < 100; i++)
            sink = dispatch(seed = leaf(seed), 6);
}

KEEP void subject_run(void (*between_rounds)(void))
{
    ENTER(subject_run);
    char block[24];
    ESCAPE(block);
    endless(between_rounds);
}

uintptr_t subject_function_at(uintptr_t address)
{
    const uintptr_t functions[] = {
        (uintptr_t)leaf,     (uintptr_t)many_registers,    (uintptr_t)large_frame,
        (uintptr_t)resized,  (uintptr_t)realigned,         (uintptr_t)variadic,
        (uintptr_t)dispatch, (uintptr_t)subject_tail_call, (uintptr_t)threaded_interpreter,
        (uintptr_t)endless,  (uintptr_t)subject_run};
    uintptr_t found = 0;
    /* A Thumb function's address has its lowest bit set. */
    for (size_t i = 0; i < LENGTH(functions); i++)
        if (functions[i] <= (address | 1) && functions[i] > found)
            found = functions[i];
    return found;
}
