/* Holds a walk to the compiler's return addresses, as far as it gets. */
#include "faults/survey.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "support/plugin.h"
#include "unspool/symbol.h"

enum {
    CAPACITY = 32,
    OWN_FRAMES = 3
};

static struct plugin plugin;
static pid_t own_id;
static struct survey survey;
static uintptr_t trampoline;
static uintptr_t
    returns[OWN_FRAMES]; /* Into the plug-in, into enter_plugin, and into survey_run. */

static bool has_name(uint64_t pc, const char *expected)
{
    char name[64];
    if (unspool_function_name(unspool_space_local(), pc - 1, name, sizeof name, NULL) < 0)
        return false;
    if (strcmp(name, expected) != 0)
        FAIL("%s is called %s", expected, name);
    return true;
}

/* The frames are the handler, the trampoline, kill, inside_plugin and then those in `returns`. */
static bool is_whole(void *const *pcs, size_t count, int stop)
{
    enum {
        FIRST_OWN = 4
    };
    CHECK(count < 2 || (uintptr_t)pcs[1] == trampoline);
    for (size_t i = 0; i < OWN_FRAMES && FIRST_OWN + i < count; i++)
        CHECK_EQUAL((uintptr_t)pcs[FIRST_OWN + i], returns[i]);
    CHECK(stop < 0 || count > FIRST_OWN + OWN_FRAMES);
    return stop == 0;
}

static HANDLER void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    trampoline = RETURN_ADDRESS();
    errno = EDOM;

    void *pcs[CAPACITY];
    int stop;
    size_t count = unspool_backtrace(pcs, CAPACITY, 0, &stop);
    survey.has_frames = is_whole(pcs, count, stop);

    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    count = 0;
    do
        pcs[count++] = (void *)(uintptr_t)unspool_cursor_pc(&cursor);
    while ((stop = unspool_step(&cursor)) > 0 && count < CAPACITY);
    survey.has_frames &= is_whole(pcs, count, stop);

    survey.has_names = has_name(returns[0], plugin.name);
    survey.has_names &= has_name(returns[1], "enter_plugin");
    survey.has_names &= has_name(returns[2], "survey_run");
    CHECK_EQUAL(errno, EDOM);
}

static KEEP void inside_plugin(uintptr_t beyond_plugin)
{
    returns[0] = RETURN_ADDRESS();
    returns[1] = beyond_plugin;
    CHECK(kill(own_id, SIGUSR1) == 0);
    NO_TAIL_CALL();
}

static KEEP void enter_plugin(void)
{
    returns[2] = RETURN_ADDRESS();
    plugin.enter(inside_plugin);
    NO_TAIL_CALL();
}

void survey_prepare(int number)
{
    static _Alignas(64) char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    own_id = getpid();
    live_handle(SIGUSR1, on_signal, SA_ONSTACK);
    plugin_open(&plugin, number);
}

KEEP struct survey survey_run(void)
{
    survey = (struct survey){0};
    enter_plugin();
    return survey;
}
