/* Embeds Lua 5.4, and shows its functions among the native frames, through C and coroutines.
 *
 *     cc -g host.c $(pkg-config --cflags --libs unspool lua5.4) -o host && ./host [SCRIPT]
 *
 * Scripts get two functions: stack() prints the stack, and call(f, ...) calls f from C. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unspool.h>

/* A runtime's author would use its own headers. Lua does not install those, so here are the starts
 * of the structures that the callback needs, as 5.4 lays them out. */
struct lua_code {
    void *next;
    unsigned char header[5];
    int upvalue_count, constant_count, instruction_count, other_counts[6];
    void *constants;
    const uint32_t *instructions;
};

struct lua_closure {
    void *next;
    unsigned char header[3];
    void *gray_list;
    const struct lua_code *code;
};

struct lua_value {
    union {
        const struct lua_closure *closure;
        lua_Number number;
    };
    unsigned char tag;
};

struct lua_call {
    const struct lua_value *function, *top;
    const struct lua_call *caller, *callee;
    const uint32_t *next_instruction;
    intptr_t continuation[2];
    int transfer;
    short result_count;
    unsigned short status;
};

enum {
    TAG_LUA_CLOSURE = 0x46,
    CALL_IS_C = 1 << 1,
    CALL_IS_FRESH = 1 << 2 /* The dispatch function was entered anew for this call. */
};

/* Lua does not record which coroutine resumed which, so the host keeps that list on its stack. */
struct running_thread {
    lua_State *thread;
    const struct running_thread *resumer;
};

static _Thread_local const struct running_thread *volatile running;
static _Thread_local int own_tid;
static unspool_procedure dispatch;

/* Calls the function on the main thread's stack, or with a `resumer` resumes a coroutine. */
static int run_thread(lua_State *thread, lua_State *resumer, int arguments, int *results)
{
    volatile struct running_thread link = {thread, running};
    running = (const struct running_thread *)&link;
    int status = resumer ? lua_resume(thread, resumer, arguments, results)
                         : lua_pcall(thread, arguments, 0, 0);
    running = link.resumer;
    return status;
}

/* Calls go through this, so that the compiler makes no inlined or specialized copy. */
static int (*const volatile enter_thread)(lua_State *, lua_State *, int, int *) = run_thread;

#define READ(copy, pointer)                                                                        \
    (unspool_space_read(unspool_space_local(), (uintptr_t)(pointer), &(copy), sizeof(copy)) == 0)

/* A signal may arrive while Lua is half-way into or out of a call, when lua_getinfo would crash. */
static bool is_settled(const struct lua_call *call)
{
    struct lua_value value;
    struct lua_closure closure;
    struct lua_code code;
    if (!READ(value, call->function))
        return false;
    return (call->status & CALL_IS_C) ||
           (value.tag == TAG_LUA_CLOSURE && READ(closure, value.closure) &&
            READ(code, closure.code) &&
            ((uintptr_t)call->next_instruction - (uintptr_t)code.instructions) / sizeof(uint32_t) <=
                (size_t)code.instruction_count);
}

/* With these options, lua_getinfo allocates nothing and leaves Lua's stack alone. */
static int add_call(unspool_script_walk *walk, lua_State *thread, const struct lua_call *call)
{
    lua_Debug about = {.i_ci = (struct CallInfo *)call};
    if (!is_settled(call))
        return 0;
    if (call->status & CALL_IS_C) {
        lua_getinfo(thread, "n", &about);
        return unspool_script_add(walk, about.name, "[C]", 0);
    }
    lua_getinfo(thread, "Sln", &about);
    const char *nameless = about.linedefined == 0 ? "main chunk" : "<anonymous>";
    return unspool_script_add(walk, about.name ? about.name : nameless, about.short_src,
                              about.currentline > 0 ? (uint32_t)about.currentline : 0);
}

/* What a walk keeps in its state: the thread that it has got to, and that thread's next call. */
enum {
    STATE_IS_STARTED,
    STATE_THREAD,
    STATE_CALL
};

static void move_to_thread(unspool_script_walk *walk, const struct running_thread *link)
{
    lua_Debug innermost;
    walk->state[STATE_IS_STARTED] = true;
    walk->state[STATE_THREAD] = (uintptr_t)link;
    walk->state[STATE_CALL] =
        link && lua_getstack(link->thread, 0, &innermost) ? (uintptr_t)innermost.i_ci : 0;
}

/* An activation of the dispatch function runs the calls up to a fresh one. run_thread gets the rest
 * of its thread's: a yield unwinds their native frames, and a resume does not bring those back. */
static int expand(void *data, const unspool_cursor *cursor, unspool_script_walk *walk)
{
    (void)data;
    if (walk->tid != 0 && walk->tid != own_tid)
        return 0; /* Another thread may be changing its calls. */
    if (!walk->state[STATE_IS_STARTED])
        move_to_thread(walk, running);
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    const struct running_thread *link = (const void *)(uintptr_t)walk->state[STATE_THREAD];
    const struct lua_call *call = (const void *)(uintptr_t)walk->state[STATE_CALL];
    /* NOLINTEND(performance-no-int-to-ptr) */
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    bool is_dispatch = frame.lookup_address - dispatch.start < dispatch.end - dispatch.start;
    /* If the link is not in this frame of run_thread, the frame is just starting or ending. */
    uint64_t frame_end = 0;
    if (!link || (!is_dispatch &&
                  (unspool_cursor_cfa(cursor, &frame_end) != 0 || (uintptr_t)link >= frame_end)))
        return 0;

    for (bool is_last = false; call && call->caller && !is_last; call = call->caller) {
        is_last = is_dispatch && (call->status & CALL_IS_FRESH);
        if (add_call(walk, link->thread, call) != 0)
            return 0;
    }
    walk->state[STATE_CALL] = (uintptr_t)call;
    if (!is_dispatch)
        move_to_thread(walk, link->resumer);
    return 0;
}

/* The library does not export luaV_execute, but it is by far the largest function between a C
 * function that a script calls and the host. */
static int find_dispatch(lua_State *lua)
{
    unspool_cursor cursor;
    unspool_procedure procedure;
    unspool_cursor_init(&cursor);
    while (unspool_step(&cursor) > 0 && unspool_cursor_sp(&cursor) < (uintptr_t)running) {
        if (unspool_cursor_procedure(&cursor, &procedure) == 0 &&
            procedure.end - procedure.start > dispatch.end - dispatch.start)
            dispatch = procedure;
    }
    return lua_gettop(lua);
}

static bool register_runtime(lua_State *lua)
{
    own_tid = (int)syscall(SYS_gettid);
    luaL_loadstring(lua, "(...)()");
    lua_pushcfunction(lua, find_dispatch);
    enter_thread(lua, NULL, 1, NULL);
    const unspool_script_range ranges[] = {{dispatch.start, dispatch.end},
                                           {(uintptr_t)run_thread, 0}};
    const unspool_script_runtime runtime = {.size = sizeof runtime,
                                            .language = "lua",
                                            .ranges = ranges,
                                            .range_count = 2,
                                            .expand = expand};
    return unspool_script_register(unspool_space_local(), &runtime) > 0;
}

/* Resumes a coroutine with `count` values from the stack, and leaves its results or its error. */
static bool resume_coroutine(lua_State *lua, lua_State *coroutine, int count)
{
    luaL_checkstack(coroutine, count, "too many arguments");
    lua_xmove(lua, coroutine, count);
    bool is_fine = enter_thread(coroutine, lua, count, &count) <= LUA_YIELD;
    count = is_fine ? count : 1;
    luaL_checkstack(lua, count + 1, "too many results");
    lua_xmove(coroutine, lua, count);
    return is_fine;
}

static int coroutine_resume(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTHREAD);
    lua_pushboolean(lua, resume_coroutine(lua, lua_tothread(lua, 1), lua_gettop(lua) - 1));
    lua_replace(lua, 1);
    return lua_gettop(lua);
}

static int call_wrapped(lua_State *lua)
{
    bool is_fine = resume_coroutine(lua, lua_tothread(lua, lua_upvalueindex(1)), lua_gettop(lua));
    return is_fine ? lua_gettop(lua) : lua_error(lua);
}

static int coroutine_wrap(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(lua);
    lua_pushvalue(lua, 1);
    lua_xmove(lua, coroutine, 1);
    lua_pushcclosure(lua, call_wrapped, 1);
    return 1;
}

static int call_from_c(lua_State *lua)
{
    luaL_checkany(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

static int print_stack(lua_State *lua)
{
    fflush(stdout);
    int error = unspool_print_stack(fileno(stdout), 0);
    return error ? luaL_error(lua, "cannot print the stack: %s", unspool_error_text(error)) : 0;
}

static const char demonstration[] = "local function report() stack() end\n"
                                    "local function visit() call(function() report() end) end\n"
                                    "local worker = coroutine.wrap(function()\n"
                                    "    coroutine.yield()\n"
                                    "    visit()\n"
                                    "end)\n"
                                    "worker()\n"
                                    "call(function() worker() end)\n";

int main(int argc, char **argv)
{
    static const luaL_Reg tracked[] = {{"resume", coroutine_resume}, {"wrap", coroutine_wrap}, {0}};
    lua_State *lua = luaL_newstate();
    if (!lua || !register_runtime(lua) || unspool_crash_install(NULL) != 0) {
        fputs("cannot start Lua with script frames\n", stderr);
        return EXIT_FAILURE;
    }
    luaL_openlibs(lua);
    lua_getglobal(lua, "coroutine");
    luaL_setfuncs(lua, tracked, 0);
    lua_register(lua, "call", call_from_c);
    lua_register(lua, "stack", print_stack);

    int status = argc > 1
                     ? luaL_loadfile(lua, argv[1])
                     : luaL_loadbuffer(lua, demonstration, sizeof demonstration - 1, "@demo.lua");
    if (status == LUA_OK)
        status = enter_thread(lua, NULL, 0, NULL);
    if (status != LUA_OK)
        fprintf(stderr, "%s\n", luaL_tolstring(lua, -1, NULL));
    lua_close(lua);
    return status == LUA_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
