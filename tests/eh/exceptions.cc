// Prints what happens in each way of unwinding. The output under libgcc is the expected one.
#include "jit/generate.h"

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <dlfcn.h>
#include <exception>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <thread>
#include <unistd.h>
#include <unwind.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

extern "C" {
void __register_frame(void *section);
void __deregister_frame(void *section);
void __register_frame_info(void *section, void *object);
void __register_frame_info_table(void *table, void *object);
void *__deregister_frame_info(void *section);
}

namespace
{

struct Noisy {
    const char *name;
    ~Noisy()
    {
        printf("  ~%s\n", name);
    }
};

volatile long seed = 3;

KEEP void thrower(void * = nullptr)
{
    Noisy noisy{"thrower"};
    throw std::runtime_error("thrown");
}

template <typename Body> void report(Body body)
{
    try {
        body();
        puts("  returned");
    } catch (const std::exception &error) {
        printf("  caught %s\n", error.what());
    }
}

// Needs every callee-saved register, integer and floating.
template <typename Body> KEEP void with_many_live_values(long scale, Body body)
{
    long a = seed * scale, b = seed + a, c = seed + b, d = seed + c, e = seed + d, f = seed + e;
    long g = seed + f, h = seed + g, i = seed + h, j = seed + i, k = seed + j;
    double p = double(seed) * 1.5 + double(a), q = double(seed) + p, r = double(seed) + q;
    double s = double(seed) + r, t = double(seed) + s, u = double(seed) + t;
    body();
    printf("  %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %g %g %g %g %g %g\n", a, b, c, d, e, f, g,
           h, i, j, k, p, q, r, s, t, u);
}

void registers_come_back()
{
    with_many_live_values(5, [] { report([] { with_many_live_values(7, [] { thrower(); }); }); });
}

KEEP void takes_arguments_on_the_stack(long, long, long, long, long, long, long, long, long, long n)
{
    if (n)
        throw 1;
}

KEEP uintptr_t stack_depth()
{
    return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

void pushed_arguments_are_popped()
{
    // An alloca keeps the frame pointer in use, so that only args_size can put the stack right.
    static_cast<volatile char *>(alloca(size_t(seed)))[0] = 0;
    uintptr_t depths[3];
    for (volatile int i = 0; i < 3; i = i + 1) {
        try {
            takes_arguments_on_the_stack(seed, seed, seed, seed, seed, seed, seed, seed, seed,
                                         seed);
        } catch (int) {
        }
        depths[i] = stack_depth();
    }
    printf("  drift %ld\n", long(depths[2] - depths[1]));
}

void exceptions_nest_and_are_rethrown()
{
    struct ThrowsInside {
        ~ThrowsInside()
        {
            report([] { thrower(); });
        }
    };
    report([] {
        try {
            ThrowsInside inside;
            thrower();
        } catch (...) {
            Noisy noisy{"handler"};
            throw;
        }
    });
}

void exceptions_cross_threads()
{
    std::exception_ptr pointer;
    std::thread([&] {
        try {
            thrower();
        } catch (...) {
            pointer = std::current_exception();
        }
    }).join();
    report([&] { std::rethrow_exception(pointer); });
}

// glibc's own cleanup hands our exception to libgcc's _Unwind_Resume.
void exceptions_cross_the_c_library()
{
    static std::once_flag once;
    report([] { std::call_once(once, [] { thrower(); }); });
    report([] { std::call_once(once, [] { puts("  once more"); }); });
    int pair[] = {2, 1};
    report([&] {
        qsort(pair, 2, sizeof *pair, [](const void *, const void *) { return thrower(), 0; });
    });
}

// The plug-in has private copies of the personality routine and the accessors.
void exceptions_cross_a_static_libgcc()
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    auto relay = reinterpret_cast<void (*)(void (*)(void *))>(dlsym(plugin, "relay"));
    report([&] {
        Noisy noisy{"host"};
        relay(thrower);
    });
    dlclose(plugin);
}

_Unwind_Reason_Code first_personality(int, _Unwind_Action actions)
{
    printf("  first %d\n", actions);
    return _URC_CONTINUE_UNWIND;
}

_Unwind_Reason_Code second_personality(int, _Unwind_Action actions)
{
    printf("  second %d\n", actions);
    return _URC_CONTINUE_UNWIND;
}

// The slot changes as it would if the plug-in came back with its runtime at another address.
void a_plugins_personality_is_read_from_its_slot()
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    auto relay = reinterpret_cast<void (*)(void (*)(void *), void *)>(dlsym(plugin, "relay_with"));
    for (auto personality : {first_personality, second_personality})
        report([&] { relay(thrower, reinterpret_cast<void *>(personality)); });
    dlclose(plugin);
}

void *run_thread(void *(*body)(void *), void *argument, bool cancel = false)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, body, argument);
    if (cancel)
        pthread_cancel(thread);
    pthread_join(thread, &result);
    return result;
}

KEEP void exit_thread(void *result)
{
    Noisy noisy{"exiting"};
    pthread_exit(result);
}

void pthread_exit_runs_destructors()
{
    auto body = [](void *result) -> void * {
        Noisy noisy{"outer"};
        try {
            exit_thread(result);
        } catch (...) {
            puts("  saw the forced unwind");
            throw;
        }
        return nullptr;
    };
    printf("  %s\n", static_cast<char *>(run_thread(body, const_cast<char *>("exited"))));
}

void pthread_cancel_runs_destructors()
{
    static volatile bool is_waiting;
    auto body = [](void *) -> void * {
        Noisy noisy{"cancelled"};
        for (is_waiting = true;;)
            pause();
    };
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, body, nullptr);
    do
        usleep(20000);
    while (!is_waiting);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("  %d %d\n", result == PTHREAD_CANCELED,
           run_thread(body, nullptr, true) == PTHREAD_CANCELED);
}

_Unwind_Exception foreign = {};
jmp_buf forced_end;

_Unwind_Reason_Code stop_at_end(int, _Unwind_Action actions, _Unwind_Exception_Class,
                                _Unwind_Exception *, _Unwind_Context *context, void *limit)
{
    if (actions & _UA_END_OF_STACK || _Unwind_GetCFA(context) > reinterpret_cast<uintptr_t>(limit))
        longjmp(forced_end, 1);
    return _URC_NO_REASON;
}

KEEP void force(void *limit)
{
    Noisy noisy{"forced"};
    printf("  failed with %d\n", _Unwind_ForcedUnwind(&foreign, stop_at_end, limit));
}

void forced_unwinding_runs_cleanups_up_to_the_stop()
{
    if (setjmp(forced_end) == 0)
        force(__builtin_frame_address(0));
    puts("  stopped");
}

void foreign_exceptions_are_caught_and_deleted()
{
    foreign.exception_cleanup = [](_Unwind_Reason_Code reason, _Unwind_Exception *) {
        printf("  deleted with %d\n", reason);
    };
    try {
        Noisy noisy{"raiser"};
        _Unwind_RaiseException(&foreign);
    } catch (...) {
        puts("  caught");
    }
}

// The result is not printed: on AArch64, libgcc 12 returns garbage.
KEEP void raise_foreign(void * = nullptr)
{
    _Unwind_RaiseException(&foreign);
    puts("  no handler");
}

void an_exception_with_no_handler_unwinds_nothing()
{
    Noisy noisy{"intact"};
    raise_foreign();
}

// Prints offsets within modules and stack frames, which are the same in each run.
_Unwind_Reason_Code print_frame(_Unwind_Context *context, void *previous)
{
    int interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    uintptr_t &last_sp = *static_cast<uintptr_t *>(previous);
    uintptr_t start = pc ? _Unwind_GetRegionStart(context) : 0;
    void *enclosing = pc ? _Unwind_FindEnclosingFunction(reinterpret_cast<void *>(pc)) : nullptr;
    printf("  +%#lx %d size %ld lsda %d %d\n", long(pc - start), interrupted,
           last_sp ? long(_Unwind_GetCFA(context) - last_sp) : 0,
           pc && _Unwind_GetLanguageSpecificData(context),
           reinterpret_cast<uintptr_t>(enclosing) == start);
    last_sp = _Unwind_GetCFA(context);
    return _URC_NO_REASON;
}

KEEP void print_frames(void *)
{
    Noisy noisy{"tracer"};
    uintptr_t last_sp = 0;
    printf("  %d\n", _Unwind_Backtrace(print_frame, &last_sp));
}

void backtraces_agree()
{
    print_frames(nullptr);
    auto refuse = [](_Unwind_Context *, void *) { return _URC_END_OF_STACK; };
    printf("  %d\n", _Unwind_Backtrace(refuse, nullptr));
}

#ifndef __clang__ // It has no -fnon-call-exceptions.
KEEP void store(volatile int *pointer)
{
    Noisy noisy{"faulting"};
    *pointer = 1;
}

#if defined(__x86_64__) || defined(__i386__)
__attribute__((force_align_arg_pointer)) // For qemu-user.
#endif
void throw_from_handler(int)
{
    thrower();
}

void exceptions_leave_signal_handlers()
{
    struct sigaction action = {};
    action.sa_handler = throw_from_handler;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    for (int i = 0; i < 2; i++)
        with_many_live_values(2, [] { report([] { store(reinterpret_cast<int *>(seed - 3)); }); });
    signal(SIGSEGV, SIG_DFL);
}
#endif

uint8_t *const place = generate_map(2);

void replaced_code_is_crossed_by_its_new_rules()
{
    for (shape kind : {SHAPE_SMALL, SHAPE_LARGE, SHAPE_SMALL}) {
        generated function;
        generate(&function, place, kind, 0);
        __register_frame(function.eh_frame);
        with_many_live_values(9, [&] { report([&] { function.call(thrower, nullptr, 1); }); });
        function.call(print_frames, nullptr, 0);
        __deregister_frame(function.eh_frame);
    }
}

_Unwind_Reason_Code catch_all(int, _Unwind_Action actions, _Unwind_Exception_Class,
                              _Unwind_Exception *, _Unwind_Context *context)
{
    auto *function = (generated *)_Unwind_GetLanguageSpecificData(context);
    printf("  actions %d root %ld\n", actions, long(_Unwind_GetGR(context, root_register())));
    if (actions & _UA_SEARCH_PHASE)
        return _URC_HANDLER_FOUND;
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), 42);
    _Unwind_SetIP(context, uintptr_t(function->landing_pad));
    return _URC_INSTALL_CONTEXT;
}

void generated_code_catches()
{
    generated function;
    void *object[8];
    generate(&function, place, SHAPE_SMALL, reinterpret_cast<uintptr_t>(catch_all));
    __register_frame_info(function.eh_frame, object);
    printf("  %ld\n", long(function.call(raise_foreign, nullptr, 7)));
    printf("  %d\n", __deregister_frame_info(function.eh_frame) == object);
}

// Here the unwinder is libgcc's, and the registry is ours.
void pthread_exit_crosses_generated_code()
{
    static generated functions[2];
    generate(&functions[0], place, SHAPE_SMALL, 0);
    generate(&functions[1], place + GENERATED_SIZE, SHAPE_LARGE, 0);
    void *table[] = {functions[0].eh_frame, functions[1].eh_frame, nullptr};
    void *object[8];
    __register_frame_info_table(table, object);
    auto body = [](void *) -> void * {
        Noisy noisy{"beyond the generated code"};
        functions[0].call([](void *) { functions[1].call(pthread_exit, nullptr, 0); }, nullptr, 0);
        return nullptr;
    };
    run_thread(body, nullptr);
}

// The frame pointers here are sound, but nothing says what became of the other registers.
void unregistered_code_is_not_crossed_on_a_guess()
{
    generated function;
    generate(&function, generate_map(1), SHAPE_SMALL, 0);
    try {
        function.call(raise_foreign, nullptr, 0);
    } catch (...) {
        puts("  caught");
    }
}

} // namespace

#define RUN(scenario) (puts(#scenario), scenario())

int main()
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (int warm = 0; warm < 2; warm++) {
        RUN(registers_come_back);
        RUN(pushed_arguments_are_popped);
        RUN(exceptions_nest_and_are_rethrown);
        RUN(exceptions_cross_threads);
        RUN(exceptions_cross_the_c_library);
        RUN(exceptions_cross_a_static_libgcc);
        RUN(a_plugins_personality_is_read_from_its_slot);
        RUN(pthread_exit_runs_destructors);
        if (!getenv("WITHOUT_SIGNALS"))
            RUN(pthread_cancel_runs_destructors);
        RUN(forced_unwinding_runs_cleanups_up_to_the_stop);
        RUN(foreign_exceptions_are_caught_and_deleted);
        RUN(an_exception_with_no_handler_unwinds_nothing);
        RUN(backtraces_agree);
#ifndef __clang__
        if (!getenv("WITHOUT_SIGNALS"))
            RUN(exceptions_leave_signal_handlers);
#endif
        RUN(replaced_code_is_crossed_by_its_new_rules);
        RUN(generated_code_catches);
        RUN(unregistered_code_is_not_crossed_on_a_guess);
    }
    RUN(pthread_exit_crosses_generated_code);
    puts("done");
}
