/* Remembers where each live C++ exception was first thrown.
 *
 * A site belongs to the exception object, not to a thread, so it follows a std::exception_ptr
 * anywhere. We put a destructor of our own on the object, and so forget the site when it dies. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/preload.h"
#include "unspool/exception.h"
#include "unspool/print.h"
#include "unspool/probe.h"

enum {
    THROW_FRAMES_MAX = 128,
    LIVE_EXCEPTIONS_BITS = 14,
    PROBES = 32
};

/* A std::exception_ptr is the object's address, returned through a hidden pointer. The padding
 * makes C return it the same way. */
struct exception_pointer {
    void *object;
    void *padding[7];
};

/* The start of a std::type_info, in the Itanium ABI. */
struct type_info {
    const void *virtual_table;
    const char *name;
};

typedef struct exception_pointer current_exception_function(void);
typedef void destructor_function(void *object);
typedef void *exception_starter(void *object, struct type_info *type, destructor_function *);

struct site {
    destructor_function *destructor;
    uint64_t record[]; /* An unspool_exception_record. */
};

/* A lock-free table. An object is in one of the PROBES slots from its hash on, or is not known. */
static struct slot {
    _Atomic(void *) object;
    _Atomic(struct site *) site;
    /* That of the runtime that threw. It is not in the site, which another thread may free. */
    _Atomic(current_exception_function *) current_exception;
} slots[(1 << LIVE_EXCEPTIONS_BITS) + PROBES];

static struct slot *slots_for(const void *object)
{
    return &slots[(uintptr_t)object * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LIVE_EXCEPTIONS_BITS)];
}

static void destroy_exception(void *object)
{
    struct slot *slot = slots_for(object);
    while (atomic_load(&slot->object) != object)
        slot++;
    struct site *site = atomic_load(&slot->site);
    destructor_function *destructor = site->destructor;
    atomic_store(&slot->current_exception, NULL);
    atomic_store(&slot->object, NULL);
    free(site);
    if (destructor)
        destructor(object);
}

static bool site_publish(struct site *site, void *object, current_exception_function *current)
{
    struct slot *first = slots_for(object);
    for (struct slot *slot = first; slot < first + PROBES; slot++) {
        void *empty = NULL;
        if (atomic_compare_exchange_strong(&slot->object, &empty, object)) {
            atomic_store(&slot->site, site);
            atomic_store(&slot->current_exception, current);
            return true;
        }
    }
    return false;
}

/* A C++ runtime that came with a plugin is not among the global symbols. It is then looked up from
 * the module that called, each time, since plugins may each have their own. */
static void *runtime_function(_Atomic(void *) *cache, const char *name, const void *caller)
{
    void *found = next_definition(cache, name);
    unspool_module module;
    if (found || unspool_space_module(unspool_space_local(), (uintptr_t)caller, &module) != 0)
        return found;
    dlerror();
    void *handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        found = dlsym(handle, name);
        dlclose(handle);
    }
    return found;
}

/* Records the stack from `caller` outward. Returns the destructor to give the runtime. */
static __attribute__((noinline)) destructor_function *
site_record(void *object, destructor_function *destructor, const void *caller)
{
    static _Atomic(void *) current_exception;
    struct site *site = malloc(sizeof *site + unspool_exception_record_size(THROW_FRAMES_MAX));
    if (!site)
        return destructor;
    site->destructor = destructor;
    current_exception_function *current = (current_exception_function *)runtime_function(
        &current_exception, "_ZSt17current_exceptionv", caller);

    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    while (unspool_cursor_pc(&cursor) != (uintptr_t)caller && unspool_step(&cursor) > 0)
        continue;
    unspool_exception_record_fill((void *)site->record, THROW_FRAMES_MAX, &cursor);
    if (current && site_publish(site, object, current))
        return destroy_exception;
    free(site);
    return destructor;
}

/* Both entry points of the runtime take the same arguments. */
static inline __attribute__((always_inline)) void *start_exception(_Atomic(void *) *cache,
                                                                   const char *name, void *object,
                                                                   struct type_info *type,
                                                                   destructor_function *destructor)
{
    const void *caller = __builtin_return_address(0);
    int saved_errno = errno;
    exception_starter *real = (exception_starter *)runtime_function(cache, name, caller);
    if (!real) {
        fprintf(stderr, "unspool: cannot find the C++ runtime's %s\n", name);
        abort();
    }
    /* libstdc++'s __cxa_throw comes through here a second time. */
    if (destructor != destroy_exception)
        destructor = site_record(object, destructor, caller);
    errno = saved_errno;
    return real(object, type, destructor);
}

static inline __attribute__((always_inline)) void log_throw(void *object, const char *mangled)
{
    int saved_errno = errno;
    size_t length = mangled && unspool_trace_enabled(UNSPOOL_TRACE_RAISE)
                        ? unspool_demangle_type(mangled, NULL, 0)
                        : 0;
    char *name = length > 0 ? malloc(length + 1) : NULL;
    if (name)
        unspool_demangle_type(mangled, name, length + 1);
    unspool_trace_raise(object, name ? name : mangled);
    free(name);
    errno = saved_errno;
}

INTERPOSED exception_starter throw_exception __asm__("__cxa_throw");

void *throw_exception(void *object, struct type_info *type, destructor_function *destructor)
{
    static _Atomic(void *) next;
    log_throw(object, type ? type->name : NULL);
    return start_exception(&next, "__cxa_throw", object, type, destructor);
}

/* std::make_exception_ptr calls this, and throws nothing. */
INTERPOSED exception_starter make_exception __asm__("__cxa_init_primary_exception");

void *make_exception(void *object, struct type_info *type, destructor_function *destructor)
{
    static _Atomic(void *) next;
    return start_exception(&next, "__cxa_init_primary_exception", object, type, destructor);
}

/* The descriptor may be non-blocking. */
static bool say(int descriptor, const char *line)
{
    poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
    return write(descriptor, line, strlen(line)) >= 0;
}

static void site_print(const struct site *site, int descriptor, unspool_symbolizer *symbolizer)
{
    if (say(descriptor, "the uncaught or unfinished C++ exception was first thrown at:\n"))
        unspool_exception_record_print((const void *)site->record, descriptor, symbolizer,
                                       UNSPOOL_PRINT_FOLD | (symbolizer ? 0U : UNSPOOL_PRINT_RAW));
}

/* std::terminate counts as a handler, so an uncaught exception is the current one. The reference
 * that asking takes is never given back, which keeps the site alive while it is printed. */
void throws_report(void *data, int descriptor, unspool_symbolizer *symbolizer)
{
    (void)data;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        current_exception_function *current = atomic_load(&slots[i].current_exception);
        void *object = atomic_load(&slots[i].object);
        if (current && object && current().object == object) {
            site_print(atomic_load(&slots[i].site), descriptor, symbolizer);
            return;
        }
    }
}
