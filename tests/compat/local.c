/* libunwind's local interface, on every host. Expected frames are the compiler's return addresses.
 */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <string.h>

#include "support/live.h"

enum {
    CAPACITY = 64
};

/* A register that calls keep, for a variable to live in. */
#if defined(__x86_64__)
#define KEPT_NAME "rbx"
#define KEPT UNW_X86_64_RBX
#elif defined(__i386__)
#define KEPT_NAME "esi"
#define KEPT UNW_X86_ESI
#elif defined(__aarch64__)
#define KEPT_NAME "x20"
#define KEPT UNW_AARCH64_X20
#define KEPT_FLOAT_NAME "d9"
#define KEPT_FLOAT UNW_AARCH64_V9
#elif defined(__arm__)
#define KEPT_NAME "r5"
#define KEPT UNW_ARM_R5
#define KEPT_FLOAT_NAME "d9"
#define KEPT_FLOAT UNW_ARM_D9
#elif defined(__powerpc64__)
#define KEPT_NAME "r20"
#define KEPT UNW_PPC64_R20
#define EXCEPTION_NAME "r12"
#define KEPT_FLOAT_NAME "fr30"
#define KEPT_FLOAT UNW_PPC64_F30
#elif defined(__s390x__)
#define KEPT_NAME "r9"
#define KEPT UNW_S390X_R9
#define EXCEPTION_NAME "r0"
#define KEPT_FLOAT_NAME "f9"
#define KEPT_FLOAT UNW_S390X_F9
#else
#define KEPT_NAME "s2"
#define KEPT UNW_RISCV_X18
#define KEPT_FLOAT_NAME "fs1"
#define KEPT_FLOAT UNW_RISCV_F9
#endif

/* A Thumb function's address has its low bit set. */
#if defined(__arm__)
#define CODE(address) ((uintptr_t)(address) & ~(uintptr_t)1)
#else
#define CODE(address) ((uintptr_t)(address))
#endif

#define START(cursor)                                                                              \
    unw_context_t context;                                                                         \
    unw_cursor_t cursor;                                                                           \
    CHECK_EQUAL(unw_getcontext(&context), 0);                                                      \
    CHECK_EQUAL(unw_init_local(&(cursor), &context), 0)

static unw_word_t get(unw_cursor_t *cursor, int number)
{
    unw_word_t value = 0;
    CHECK_EQUAL(unw_get_reg(cursor, number, &value), 0);
    return value;
}

static void step_to(unw_cursor_t *cursor, uintptr_t pc)
{
    while (get(cursor, UNW_REG_IP) != pc)
        CHECK_EQUAL(unw_step(cursor), 1);
}

static uintptr_t in_middle;
static uintptr_t in_outer;

static KEEP void middle(void (*inner)(void))
{
    in_outer = RETURN_ADDRESS();
    inner();
    NO_TAIL_CALL();
}

static KEEP void outer(void (*inner)(void))
{
    middle(inner);
    NO_TAIL_CALL();
}

static KEEP void compare_walks(void)
{
    in_middle = RETURN_ADDRESS();
    void *pcs[CAPACITY];
    int count = unw_backtrace(pcs, CAPACITY);
    CHECK(count >= 4);
    CHECK_EQUAL((uintptr_t)pcs[1], in_middle);
    CHECK_EQUAL((uintptr_t)pcs[2], in_outer);

    void *again[CAPACITY];
    CHECK_EQUAL(unw_backtrace2(again, CAPACITY, NULL, 0), count);
    CHECK(memcmp(pcs + 1, again + 1, (size_t)(count - 1) * sizeof(void *)) == 0);

    START(cursor);
    CHECK_EQUAL(unw_backtrace2(again, CAPACITY, &context, 0), count);
    CHECK(memcmp(pcs + 1, again + 1, (size_t)(count - 1) * sizeof(void *)) == 0);
    for (int i = 1; i < count; i++) {
        CHECK_EQUAL(unw_step(&cursor), 1);
        CHECK_EQUAL(get(&cursor, UNW_REG_IP), (uintptr_t)pcs[i]);
    }
    CHECK(unw_step(&cursor) <= 0);
}

static void every_walk_gives_the_return_addresses(void)
{
    outer(compare_walks);
}

static void backtrace_keeps_to_its_capacity(void)
{
    void *pcs[3] = {NULL, NULL, pcs};
    CHECK_EQUAL(unw_backtrace(pcs, 0), 0);
    CHECK_EQUAL(unw_backtrace(pcs, -1), 0);
    CHECK(pcs[0] == NULL);
    CHECK_EQUAL(unw_backtrace(pcs, 2), 2);
    CHECK(pcs[2] == pcs);
}

#ifdef __GLIBC__ /* musl's start-up code has no tables to say that it is the outermost. */
static void pc_reads_zero_past_the_outermost_frame(void)
{
    START(cursor);
    int result;
    while ((result = unw_step(&cursor)) > 0)
        CHECK(get(&cursor, UNW_REG_IP) != 0);
    CHECK_EQUAL(result, 0);
    CHECK_EQUAL(get(&cursor, UNW_REG_IP), 0);
    CHECK_EQUAL(unw_step(&cursor), 0);
}
#endif

static KEEP void describe_caller(void)
{
    START(cursor);
    CHECK_EQUAL(unw_step(&cursor), 1);
    uintptr_t pc = RETURN_ADDRESS();

    unw_proc_info_t info;
    CHECK_EQUAL(unw_get_proc_info(&cursor, &info), 0);
    CHECK(info.start_ip <= CODE(middle) && pc < info.end_ip);
#ifndef __arm__ /* The linker merges equal entries of .ARM.exidx. */
    CHECK_EQUAL(info.start_ip, (uintptr_t)middle);
#endif
    unw_proc_info_t by_ip;
    CHECK_EQUAL(unw_get_proc_info_by_ip(unw_local_addr_space, pc, &by_ip, NULL), 0);
    CHECK_EQUAL(by_ip.end_ip, info.end_ip);
    CHECK_EQUAL(unw_get_proc_info_by_ip(unw_local_addr_space, 8, &by_ip, NULL), -UNW_ENOINFO);

    char name[256];
    unw_word_t offset;
    CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof(name), &offset), 0);
    CHECK(strcmp(name, "middle") == 0);
    CHECK_EQUAL(offset, pc - CODE(middle));
    CHECK_EQUAL(unw_get_proc_name(&cursor, name, 4, &offset), -UNW_ENOMEM);
    CHECK(strcmp(name, "mid") == 0);
    CHECK_EQUAL(offset, pc - CODE(middle));
    CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof(name), NULL), 0);
    CHECK_EQUAL(unw_get_proc_name_by_ip(unw_local_addr_space, 8, name, sizeof(name), NULL, NULL),
                -UNW_ENOINFO);

    CHECK_EQUAL(unw_get_elf_filename(&cursor, name, sizeof(name), &offset), 0);
    CHECK(strcmp(strrchr(name, '/'), "/local") == 0);
    CHECK_EQUAL(offset % 4096, pc % 4096);
    CHECK_EQUAL(unw_get_elf_filename(&cursor, name, 2, &offset), -UNW_ENOMEM);
    CHECK_EQUAL(unw_is_plt_entry(&cursor), 0);
    NO_TAIL_CALL();
}

static void a_frame_has_a_range_a_name_and_a_file(void)
{
    outer(describe_caller);
}

static void bad_arguments_are_refused(void)
{
    START(cursor);
    unw_word_t value;
    unw_fpreg_t real;
    const int numbers[] = {-1, UNW_REG_LAST + 2, 1 << 30};
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        CHECK_EQUAL(unw_get_reg(&cursor, numbers[i], &value), -UNW_EBADREG);
        CHECK_EQUAL(unw_set_reg(&cursor, numbers[i], 0), -UNW_EBADREG);
        CHECK_EQUAL(unw_get_fpreg(&cursor, numbers[i], &real), -UNW_EBADREG);
        CHECK(strcmp(unw_regname(numbers[i]), "???") == 0);
    }
    CHECK_EQUAL(unw_init_local2(&cursor, &context, 2), -UNW_EINVAL);
    CHECK(unw_set_cache_size(unw_local_addr_space, 16, 1) < 0);
}

static void a_register_that_a_call_loses_is_unknown(void)
{
    START(cursor);
    unw_word_t value;
    CHECK_EQUAL(unw_get_reg(&cursor, UNW_REG_EH, &value), 0);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(unw_get_reg(&cursor, UNW_REG_EH, &value), -UNW_EBADREG);
}

/* Returns what the kept register holds after `callee`, which is entered with 0x1234 in it. */
static KEEP uintptr_t hold_across(void (*callee)(void))
{
    register uintptr_t kept __asm__(KEPT_NAME) = 0x1234;
    __asm__ volatile("" : "+r"(kept));
    callee();
    __asm__ volatile("" : "+r"(kept));
    return kept;
}

static KEEP void rewrite_saved_register(void)
{
    __asm__ volatile("" ::: KEPT_NAME); /* Makes this frame save it. */
    START(cursor);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(get(&cursor, KEPT), 0x1234);

    unw_save_loc_t location;
    CHECK_EQUAL(unw_get_save_loc(&cursor, KEPT, &location), 0);
    CHECK_EQUAL(location.type, UNW_SLT_MEMORY);
    CHECK_EQUAL(*(unw_word_t *)location.u.addr, 0x1234);
    CHECK_EQUAL(unw_get_save_loc(&cursor, UNW_REG_IP, &location), 0);
    CHECK_EQUAL(location.type, UNW_SLT_MEMORY);
    CHECK_EQUAL((uint32_t) * (unw_word_t *)location.u.addr, (uint32_t)RETURN_ADDRESS());
    CHECK_EQUAL(unw_set_reg(&cursor, KEPT, 0x5678), 0);
}

static void set_reg_reaches_the_frame(void)
{
    CHECK_EQUAL(hold_across(rewrite_saved_register), 0x5678);
}

static uintptr_t resume_at;

static KEEP void resume_with_new_register(void)
{
    START(cursor);
    step_to(&cursor, resume_at);
    CHECK_EQUAL(unw_set_reg(&cursor, KEPT, 0x9abc), 0);
    FAIL("unw_resume returned %d", unw_resume(&cursor));
}

static KEEP void resume_from_below(void)
{
    resume_at = RETURN_ADDRESS();
    outer(resume_with_new_register);
    FAIL("an abandoned frame ran");
}

static void resume_abandons_inner_frames(void)
{
    CHECK_EQUAL(hold_across(resume_from_below), 0x9abc);
}

static KEEP void resume_with_result(void)
{
    START(cursor);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(unw_set_reg(&cursor, UNW_REG_EH, 77), 0);
    FAIL("unw_resume returned %d", unw_resume(&cursor));
}

/* On most ports the first exception register is also where a function leaves its result. */
static void resume_delivers_the_exception_register(void)
{
    int (*volatile call)(void) = (int (*)(void))(uintptr_t)resume_with_result;
#ifdef EXCEPTION_NAME
    call();
    register long exception __asm__(EXCEPTION_NAME);
    __asm__ volatile("" : "=r"(exception));
    CHECK_EQUAL(exception, 77);
#else
    CHECK_EQUAL(call(), 77);
#endif
}

static HANDLER void resume_in_handler(int signal, siginfo_t *info, void *saved)
{
    (void)signal, (void)info, (void)saved;
    resume_with_new_register();
}

static KEEP void resume_from_signal(void)
{
    resume_at = RETURN_ADDRESS();
    raise(SIGUSR1);
    FAIL("an abandoned frame ran");
}

static void resume_out_of_a_handler_restores_the_signal_mask(void)
{
    struct sigaction action = {.sa_sigaction = resume_in_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    CHECK_EQUAL(hold_across(resume_from_signal), 0x9abc);

    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGUSR1));
}

#ifdef KEPT_FLOAT
static KEEP void rewrite_saved_float(void)
{
    __asm__ volatile("" ::: KEPT_FLOAT_NAME);
    START(cursor);
    CHECK_EQUAL(unw_step(&cursor), 1);
    unw_fpreg_t value;
    double number;
    CHECK_EQUAL(unw_get_fpreg(&cursor, KEPT_FLOAT, &value), 0);
    memcpy(&number, &value, sizeof(number));
    CHECK(number == 1.5);
    number = 2.5;
    memcpy(&value, &number, sizeof(number));
    CHECK_EQUAL(unw_set_fpreg(&cursor, KEPT_FLOAT, value), 0);
}

#if defined(__aarch64__) || defined(__arm__)
#define IN_FLOAT "+w"
#else
#define IN_FLOAT "+f"
#endif

static void set_fpreg_reaches_the_frame(void)
{
    register double kept __asm__(KEPT_FLOAT_NAME) = 1.5;
    __asm__ volatile("" : IN_FLOAT(kept));
    rewrite_saved_float();
    __asm__ volatile("" : IN_FLOAT(kept));
    CHECK(kept == 2.5);
}
#endif

static HANDLER void inspect_signal_frames(int signal, siginfo_t *info, void *saved)
{
    (void)signal, (void)info;
    START(cursor);
    CHECK_EQUAL(unw_is_signal_frame(&cursor), 0);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(get(&cursor, UNW_REG_IP), RETURN_ADDRESS());
    unw_cursor_t trampoline = cursor;
    CHECK_EQUAL(unw_step(&cursor), 1);
    unw_word_t interrupted = get(&cursor, UNW_REG_IP);

#ifdef __x86_64__
    CHECK_EQUAL(unw_is_signal_frame(&trampoline), 0);
    CHECK_EQUAL(unw_is_signal_frame(&cursor), 1);
    unw_proc_info_t procedure;
    unw_get_proc_info(&trampoline, &procedure);
    unw_get_proc_info(&cursor, &procedure);
#endif
    CHECK_EQUAL(unw_is_signal_frame(&trampoline), 1);
    CHECK_EQUAL(unw_is_signal_frame(&cursor), 0);
    step_to(&cursor, in_outer);

#ifdef __arm__
    saved = &((ucontext_t *)saved)->uc_mcontext.arm_r0;
#endif
    CHECK_EQUAL(unw_init_local2(&cursor, saved, UNW_INIT_SIGNAL_FRAME), 0);
    CHECK_EQUAL(CODE(get(&cursor, UNW_REG_IP)), CODE(interrupted));
    step_to(&cursor, in_outer);
    live_pass();
}

static KEEP void raise_signal(void)
{
    raise(SIGUSR1);
    FAIL("the handler returned");
}

static void signal_frames_are_marked_as_libunwind_marks_them(void)
{
    live_handle(SIGUSR1, inspect_signal_frames, 0);
    outer(raise_signal);
}

#ifndef __arm__
static HANDLER void walk_without_the_flag(int signal, siginfo_t *info, void *saved)
{
    (void)signal, (void)info;
    unw_cursor_t cursor;
    CHECK_EQUAL(unw_init_local(&cursor, saved), 0);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(get(&cursor, UNW_REG_IP), in_outer);
    live_pass();
}

/* It faults at its first instruction, so the address before is another function's. */
static KEEP void fault_at_entry(void)
{
    __builtin_trap();
}

static void a_handler_context_needs_no_flag(void)
{
    live_handle(SIGILL, walk_without_the_flag, 0);
    live_handle(SIGTRAP, walk_without_the_flag, 0);
    outer(fault_at_entry);
}

struct kept_state {
    unw_word_t pc;
    unw_word_t covered;
    char bytes[256];
};

static int keep_state(void *data, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    struct kept_state *kept = data;
    CHECK_EQUAL(start, kept->covered);
    CHECK(size <= sizeof(kept->bytes));
    kept->covered = end;
    if (start < kept->pc && kept->pc <= end)
        memcpy(kept->bytes, state, size);
    return 0;
}

static KEEP void step_by_kept_state(void)
{
    START(cursor);
    CHECK_EQUAL(unw_step(&cursor), 1);
    struct kept_state kept = {.pc = RETURN_ADDRESS(), .covered = (uintptr_t)middle};
    CHECK_EQUAL(unw_reg_states_iterate(&cursor, keep_state, &kept), 0);
    unw_proc_info_t info;
    CHECK_EQUAL(unw_get_proc_info(&cursor, &info), 0);
    CHECK_EQUAL(kept.covered, info.end_ip);
    CHECK_EQUAL(unw_apply_reg_state(&cursor, kept.bytes), 1);
    CHECK_EQUAL(get(&cursor, UNW_REG_IP), in_outer);
    NO_TAIL_CALL();
}

static void register_states_cover_a_function_and_step_it(void)
{
    outer(step_by_kept_state);
}
#endif

static uint64_t misses_in_walk(void)
{
    unspool_cache_counters before;
    unspool_cache_counters after;
    unspool_cache_get_counters(unspool_space_local(), &before);
    outer(compare_walks);
    unspool_cache_get_counters(unspool_space_local(), &after);
    return after.misses - before.misses;
}

static uint64_t cache_entries(void)
{
    unspool_cache_counters counters;
    unspool_cache_get_counters(unspool_space_local(), &counters);
    return counters.entries;
}

static void cache_controls_reach_the_cache(void)
{
    CHECK_EQUAL(unw_set_cache_size(unw_local_addr_space, 1023, 0), 0);
    CHECK_EQUAL(cache_entries(), 1024);

    uint64_t cold = misses_in_walk();
    CHECK(misses_in_walk() < cold / 2);
    unw_flush_cache(unw_local_addr_space, 0, 0);
    CHECK(misses_in_walk() >= cold / 2);

    CHECK_EQUAL(unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE), 0);
    misses_in_walk();
    CHECK(misses_in_walk() >= cold);
    CHECK_EQUAL(unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_PER_THREAD), 0);
    CHECK_EQUAL(cache_entries(), 1024);

    CHECK_EQUAL(unw_set_cache_size(unw_local_addr_space, 0, 0), 0);
    CHECK_EQUAL(unw_set_cache_size(unw_local_addr_space, (size_t)-1, 0), 0);
    CHECK_EQUAL(cache_entries(), UNSPOOL_CACHE_ENTRIES_MAX);
}

static KEEP void walk_through_local_accessors(void)
{
    unw_addr_space_t space = unw_create_addr_space(unw_get_accessors(unw_local_addr_space), 0);
    CHECK(space != NULL);
    START(cursor);
    unw_cursor_t remote;
    CHECK_EQUAL(unw_init_remote(&remote, space, &context), 0);
    /* Further out, a C library may have no tables for find_proc_info to give. */
    for (char name[64] = ""; strcmp(name, "live_main") != 0;) {
        unw_word_t offset;
        CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof(name), &offset), 0);
        CHECK_EQUAL(unw_step(&cursor), 1);
        CHECK_EQUAL(unw_step(&remote), 1);
        CHECK_EQUAL(get(&remote, UNW_REG_IP), get(&cursor, UNW_REG_IP));
        CHECK_EQUAL(get(&remote, UNW_REG_SP), get(&cursor, UNW_REG_SP));
    }
    unw_destroy_addr_space(space);
}

static void the_local_accessors_make_a_remote_space(void)
{
    outer(walk_through_local_accessors);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(every_walk_gives_the_return_addresses),
        LIVE_CASE(backtrace_keeps_to_its_capacity),
        LIVE_CASE(a_frame_has_a_range_a_name_and_a_file),
        LIVE_CASE(bad_arguments_are_refused),
        LIVE_CASE(a_register_that_a_call_loses_is_unknown),
        LIVE_CASE(set_reg_reaches_the_frame),
        LIVE_CASE(resume_abandons_inner_frames),
        LIVE_CASE(resume_delivers_the_exception_register),
        LIVE_CASE(resume_out_of_a_handler_restores_the_signal_mask),
        LIVE_CASE(signal_frames_are_marked_as_libunwind_marks_them),
        LIVE_CASE(cache_controls_reach_the_cache),
        LIVE_CASE(the_local_accessors_make_a_remote_space),
#ifdef __GLIBC__
        LIVE_CASE(pc_reads_zero_past_the_outermost_frame),
#endif
#ifdef KEPT_FLOAT
        LIVE_CASE(set_fpreg_reaches_the_frame),
#endif
#ifndef __arm__
        LIVE_CASE(a_handler_context_needs_no_flag),
        LIVE_CASE(register_states_cover_a_function_and_step_it),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
