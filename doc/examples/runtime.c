/* A very small language runtime on unspool. It compiles a script to x86-64 or AArch64 code, runs it
 * on two fibers, moves the objects that suspended frames hold in a register, and raises an
 * exception through the generated frames.
 *
 *     cc runtime.c $(pkg-config --cflags --libs unspool) -o runtime && ./runtime
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unspool.h>

#if defined(__GLIBC__) && (defined(__x86_64__) || defined(__aarch64__))

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* The language. A function has one variable, which holds an object. */

enum operation {
    DEFINE, /* Starts a function, which ends where the next one starts. */
    NEW,    /* Sets the variable to a new object with this text. */
    PRINT,  /* Prints the variable's text. */
    CALL,   /* Calls a function that is defined above. */
    TRY,    /* Calls one, and goes on if it raises. */
    YIELD,  /* Lets the other fibers run. */
    RAISE,
};

/* Each statement counts as one line of "script". */
static const struct statement {
    enum operation operation;
    const char *text;
} script[] = {
    /* clang-format off */
    {DEFINE, "parse"},  {NEW, "a token"},   {YIELD, NULL},   {PRINT, NULL}, {RAISE, NULL},
    {DEFINE, "load"},   {NEW, "a file"},    {CALL, "parse"}, {PRINT, NULL},
    {DEFINE, "server"}, {NEW, "a request"}, {TRY, "load"},   {YIELD, NULL}, {PRINT, NULL},
    {DEFINE, "clock"},  {NEW, "a timer"},   {YIELD, NULL},   {PRINT, NULL},
    /* clang-format on */
};

struct object {
    char text[16];
};

struct function {
    unspool_jit_code code;
    unspool_jit_line lines[8];
    unsigned char eh_frame[UNSPOOL_CFI_BUILDER_SIZE(8)];
};

struct fiber {
    ucontext_t context;
    bool is_done;
    char stack[256 * 1024];
};

static struct function functions[4];
static size_t function_count;
static struct fiber fibers[2], *running;
static ucontext_t scheduler;

static void check(int status, const char *what)
{
    if (status >= 0)
        return;
    fprintf(stderr, "runtime: %s: %s\n", what, unspool_error_text(status));
    exit(1);
}

static const struct function *function_named(const char *name)
{
    for (size_t i = 0; i < function_count; i++)
        if (strcmp(functions[i].code.name, name) == 0)
            return &functions[i];
    check(UNSPOOL_ERROR_NOT_FOUND, name);
    return NULL;
}

/* The back end. The variable lives in a callee-saved register, which only callees spill. */

static unsigned char *code_end;
static unspool_cfi_builder cfi;

static void emit(const void *bytes, size_t size)
{
    memcpy(code_end, bytes, size);
    code_end += size;
}

/* The offset of the end of the last instruction. */
static uint32_t here(void)
{
    return (uint32_t)((uintptr_t)code_end - functions[function_count - 1].code.start);
}

#ifdef __x86_64__
#define ARCH UNSPOOL_ARCH_X86_64
#define VARIABLE 3 /* rbx, by its DWARF number */
#define EMIT(...) emit((unsigned char[]){__VA_ARGS__}, sizeof((unsigned char[]){__VA_ARGS__}))

static void emit_prologue(void)
{
    EMIT(0x53); /* push %rbx */
    unspool_cfi_builder_push(&cfi, here(), VARIABLE);
    EMIT(0x31, 0xdb); /* xor %ebx, %ebx */
}

/* Calls target(argument, variable). */
static void emit_call(uint64_t target, uint64_t argument)
{
    EMIT(0x48, 0xbf); /* movabs $argument, %rdi */
    emit(&argument, sizeof argument);
    EMIT(0x48, 0x89, 0xde); /* mov %rbx, %rsi */
    EMIT(0x48, 0xb8);       /* movabs $target, %rax */
    emit(&target, sizeof target);
    EMIT(0xff, 0xd0); /* call *%rax */
}

static void emit_assignment(void)
{
    EMIT(0x48, 0x89, 0xc3); /* mov %rax, %rbx */
}

static void emit_epilogue(void)
{
    EMIT(0x5b); /* pop %rbx */
    unspool_cfi_builder_pop(&cfi, here(), VARIABLE);
    EMIT(0xc3); /* ret */
}
#else
#define ARCH UNSPOOL_ARCH_AARCH64
#define VARIABLE 19 /* x19 */
#define EMIT(instruction) emit(&(uint32_t){instruction}, 4)

static void emit_prologue(void)
{
    EMIT(0xa9bf7bf3); /* stp x19, x30, [sp, #-16]! */
    unspool_cfi_builder_push(&cfi, here(), UNSPOOL_REGISTER_LINK);
    unspool_cfi_builder_push(&cfi, here(), VARIABLE);
    EMIT(0xd2800013); /* mov x19, #0 */
}

static void emit_constant(uint32_t number, uint64_t value)
{
    for (uint32_t part = 0; part < 4; part++) /* movk xN, #bits, lsl #(16 * part) */
        EMIT(0xf2800000 | part << 21 | (uint32_t)(value >> 16 * part & 0xffff) << 5 | number);
}

/* Calls target(argument, variable). */
static void emit_call(uint64_t target, uint64_t argument)
{
    emit_constant(0, argument);
    EMIT(0xaa1303e1); /* mov x1, x19 */
    emit_constant(16, target);
    EMIT(0xd63f0200); /* blr x16 */
}

static void emit_assignment(void)
{
    EMIT(0xaa0003f3); /* mov x19, x0 */
}

static void emit_epilogue(void)
{
    EMIT(0xa8c17bf3); /* ldp x19, x30, [sp], #16 */
    unspool_cfi_builder_pop(&cfi, here(), VARIABLE);
    unspool_cfi_builder_pop(&cfi, here(), UNSPOOL_REGISTER_LINK);
    EMIT(0xd65f03c0); /* ret */
}
#endif

/* Returns the statement that a frame is running, or NULL if the frame is native. */
static const struct statement *statement_at(const unspool_cursor *cursor)
{
    uint64_t call = unspool_cursor_pc(cursor) - 1;
    for (size_t i = 0; i < function_count; i++) {
        const unspool_jit_code *code = &functions[i].code;
        for (size_t n = code->line_count; n-- > 0 && call < code->end;)
            if (call >= code->start + code->lines[n].offset)
                return &script[code->lines[n].line - 1];
    }
    return NULL;
}

/* The heap: two halves, and a collector that copies what suspended frames refer to. */

static struct object halves[2][16];
static int current_half;
static size_t allocated;

static struct object *new_object(const char *text)
{
    struct object *object = &halves[current_half][allocated++];
    snprintf(object->text, sizeof object->text, "%s", text);
    return object;
}

static void move_roots(struct fiber *fiber)
{
    unspool_cursor cursor;
    unspool_declare_stack(fiber->stack, sizeof fiber->stack);
    check(unspool_cursor_init_context(&cursor, &fiber->context, UNSPOOL_START_SUSPENDED), "walk");
    /* A collector must not act on a guess. */
    unspool_cursor_set_fallbacks(&cursor, 0);
    for (int more = 1; more > 0; more = unspool_step(&cursor)) {
        uint64_t root;
        if (!statement_at(&cursor))
            continue;
        check(unspool_cursor_get_register(&cursor, VARIABLE, &root), "read a root");
        if (!root)
            continue;
        /* This writes to wherever a callee, or swapcontext, happened to save the register. */
        struct object *copy = new_object(((struct object *)(uintptr_t)root)->text);
        check(unspool_cursor_set_register(&cursor, VARIABLE, (uintptr_t)copy), "move a root");
    }
}

static void collect(void)
{
    current_half = !current_half;
    allocated = 0;
    for (size_t i = 0; i < LENGTH(fibers); i++)
        if (!fibers[i].is_done)
            move_roots(&fibers[i]);
    memset(halves[!current_half], 0, sizeof halves[0]);
    printf("objects moved: %zu\n", allocated);
}

/* What generated code calls. */

static void print_object(const char *unused, const struct object *object)
{
    (void)unused;
    /* The collector has wiped any object that a stale pointer leads to. */
    check(object->text[0] ? 0 : UNSPOOL_ERROR_BAD_DATA, "a root did not move");
    printf("fiber %d holds %s\n", (int)(running - fibers), object->text);
}

static void yield(void)
{
    swapcontext(&running->context, &scheduler);
}

/* Finds the nearest frame that is in a TRY, and goes on there as if its call had returned. */
static void raise_exception(void)
{
    unspool_cursor cursor;
    const struct statement *statement;
    unspool_cursor_init(&cursor);
    do {
        check(unspool_step(&cursor) > 0 ? 0 : UNSPOOL_ERROR_NOT_FOUND, "look for a handler");
        statement = statement_at(&cursor);
    } while (!statement || statement->operation != TRY);
    unspool_exception_raise((void *)(uintptr_t)unspool_cursor_sp(&cursor));
    fflush(stdout);
    check(unspool_exception_print(fileno(stdout), 0), "print the backtrace");
    check(unspool_cursor_resume(&cursor, 0), "resume");
}

/* The compiler. */

static void compile_statement(const struct statement *statement)
{
    switch (statement->operation) {
    case NEW:
        emit_call((uintptr_t)new_object, (uintptr_t)statement->text);
        emit_assignment();
        break;
    case PRINT:
        emit_call((uintptr_t)print_object, 0);
        break;
    case CALL:
    case TRY:
        emit_call(function_named(statement->text)->code.start, 0);
        break;
    case YIELD:
        emit_call((uintptr_t)yield, 0);
        break;
    case RAISE:
        emit_call((uintptr_t)raise_exception, 0);
        break;
    case DEFINE:
        break;
    }
}

/* Compiles the function that is defined at script[at]. Returns where the next one is. */
static size_t compile_function(size_t at)
{
    struct function *function = &functions[function_count++];
    unspool_jit_code *code = &function->code;
    code->size = sizeof *code;
    code->start = (uintptr_t)code_end;
    code->name = script[at].text;
    code->file = "script";
    code->lines = function->lines;
    unspool_cfi_builder_init(&cfi, ARCH, function->eh_frame, sizeof function->eh_frame);

    emit_prologue();
    for (at++; at < LENGTH(script) && script[at].operation != DEFINE; at++) {
        function->lines[code->line_count++] = (unspool_jit_line){here(), (uint32_t)at + 1};
        compile_statement(&script[at]);
    }
    emit_epilogue();

    code->end = (uintptr_t)code_end;
    int size = unspool_cfi_builder_finish(&cfi, code->start, code->end);
    check(size, "describe a function");
    code->eh_frame = function->eh_frame;
    code->eh_frame_size = (size_t)size;
    check(unspool_jit_add(code), "register a function");
    return at;
}

static void compile_script(void)
{
    const size_t size = 65536;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(pages == MAP_FAILED ? UNSPOOL_ERROR_NO_MEMORY : 0, "map code");
    code_end = (unsigned char *)pages;
    for (size_t at = 0; at < LENGTH(script);)
        at = compile_function(at);
    __builtin___clear_cache(pages, (char *)code_end);
    check(mprotect(pages, size, PROT_READ | PROT_EXEC) ? UNSPOOL_ERROR_PERMISSION : 0, "seal code");
}

/* The scheduler. */

static void fiber_main(void)
{
    const struct function *entry = function_named(running == &fibers[0] ? "server" : "clock");
    ((void (*)(void))(uintptr_t)entry->code.start)();
    running->is_done = true;
}

static void create_fiber(struct fiber *fiber)
{
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, fiber_main, 0);
}

/* Gives each fiber a turn. Returns whether any has more to do. */
static bool run_fibers(void)
{
    bool is_any_left = false;
    for (running = fibers; running < fibers + LENGTH(fibers); running++) {
        if (running->is_done)
            continue;
        unspool_declare_stack(running->stack, sizeof running->stack);
        swapcontext(&scheduler, &running->context);
        is_any_left |= !running->is_done;
    }
    return is_any_left;
}

int main(void)
{
    check(unspool_exception_enable(true), "switch on backtraces");
    compile_script();
    for (size_t i = 0; i < LENGTH(fibers); i++)
        create_fiber(&fibers[i]);
    while (run_fibers())
        collect();
    for (size_t i = 0; i < function_count; i++)
        check(unspool_jit_remove(functions[i].code.start), "remove a function");
    return 0;
}

#else
int main(void)
{
    puts("This example needs glibc's makecontext, and an x86-64 or AArch64 CPU.");
    return 0;
}
#endif
