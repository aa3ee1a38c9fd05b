/* The contracts of the cursor, the backtrace calls and the local space, on any CPU. */
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "support/live.h"

enum {
    FRAME_LIMIT = 32
};

static KEEP void at_depth(int depth, void (*test)(void))
{
    if (depth > 0)
        at_depth(depth - 1, test);
    else
        test();
    NO_TAIL_CALL();
}

static KEEP void check_skip_and_capacity(void)
{
    void *all[FRAME_LIMIT];
    int whole_stop;
    size_t total = unspool_backtrace(all, FRAME_LIMIT, 0, &whole_stop);
    CHECK(total > 8 && total < FRAME_LIMIT);
    CHECK_EQUAL((uintptr_t)all[1], RETURN_ADDRESS());

    for (size_t skip = 1; skip <= total + 1; skip++) {
        for (size_t capacity = 0; capacity <= total; capacity++) {
            void *pcs[FRAME_LIMIT] = {0};
            int stop;
            size_t left = skip < total ? total - skip : 0;
            size_t count = unspool_backtrace(pcs, capacity, skip, &stop);
            CHECK_EQUAL(count, left < capacity ? left : capacity);
            CHECK_EQUAL(stop, left > capacity ? UNSPOOL_ERROR_TRUNCATED : whole_stop);
            CHECK(memcmp(pcs, all + skip, count * sizeof pcs[0]) == 0);
            CHECK(pcs[capacity] == NULL);
        }
    }
}

static void a_backtrace_honours_every_skip_and_capacity(void)
{
    at_depth(8, check_skip_and_capacity);
}

static KEEP void check_pieces(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    unspool_cursor copy = cursor;

    unspool_frame whole[FRAME_LIMIT], pieces[FRAME_LIMIT];
    size_t total = unspool_cursor_backtrace(&cursor, whole, FRAME_LIMIT, NULL);
    memset(&cursor, 0xff, sizeof cursor);
    CHECK_EQUAL(whole[0].method, UNSPOOL_METHOD_START);
    CHECK_EQUAL(whole[1].pc, RETURN_ADDRESS());

    size_t count = 0;
    for (int stop = UNSPOOL_ERROR_TRUNCATED; stop == UNSPOOL_ERROR_TRUNCATED;)
        count += unspool_cursor_backtrace(&copy, pieces + count, 3, &stop);
    CHECK_EQUAL(count, total);
    for (size_t i = 0; i < total; i++)
        CHECK(pieces[i].pc == whole[i].pc && pieces[i].sp == whole[i].sp);
}

static void a_copied_cursor_goes_on_in_pieces(void)
{
    at_depth(8, check_pieces);
}

static void the_last_frame_stays_after_the_end(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    uint64_t last;
    int stop;
    do {
        last = unspool_cursor_pc(&cursor);
    } while ((stop = unspool_step(&cursor)) > 0);
    CHECK_EQUAL(unspool_cursor_pc(&cursor), last);
    CHECK_EQUAL(unspool_step(&cursor), stop);
}

static KEEP void the_cfa_is_the_compilers(void)
{
    unspool_cursor cursor;
    uint64_t cfa, value;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_cursor_cfa(&cursor, &cfa), 0);
#ifndef __clang__ /* On several CPUs, clang's built-in gives the frame address instead. */
    CHECK_EQUAL(cfa, (uintptr_t)__builtin_dwarf_cfa());
#endif
    CHECK(unspool_cursor_sp(&cursor) <= (uintptr_t)&value && (uintptr_t)&value < cfa);

    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_cursor_sp(&cursor), cfa - CFA_BIAS);
    CHECK_EQUAL(unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_SP, &value), 0);
    CHECK_EQUAL(value, cfa - CFA_BIAS);
    CHECK_EQUAL(unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_PC, &value), 0);
    CHECK_EQUAL(value, RETURN_ADDRESS());
    CHECK_EQUAL(unspool_cursor_get_register(&cursor, 9999, &value), UNSPOOL_ERROR_INVALID_ARGUMENT);
}

static KEEP void a_procedure_spans_its_function(void)
{
    unspool_cursor cursor;
    unspool_procedure procedure;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_cursor_procedure(&cursor, &procedure), 0);
    CHECK(procedure.start < unspool_cursor_pc(&cursor));
    CHECK(procedure.end > unspool_cursor_pc(&cursor));
#ifndef __arm__ /* The linker merges equal neighbours in .ARM.exidx. */
    CHECK_EQUAL(procedure.start, (uintptr_t)a_procedure_spans_its_function);
    CHECK(procedure.personality == 0 && procedure.lsda == 0);
#endif
}

static KEEP void check_given_registers(void)
{
    unspool_cursor here, given;
    unspool_cursor_init(&here);
    CHECK_EQUAL(unspool_step(&here), 1);

    unspool_register registers[64] = {{UNSPOOL_REGISTER_PC, RETURN_ADDRESS()},
                                      {UNSPOOL_REGISTER_SP, unspool_cursor_sp(&here)}};
    size_t count = 2;
    for (int number = 0; number < 32; number++) {
        registers[count].number = number;
        count += unspool_cursor_get_register(&here, number, &registers[count].value) == 0;
    }
    unspool_space *space = unspool_space_local();
    CHECK_EQUAL(unspool_cursor_init_registers(&given, space, registers, 1, 0),
                UNSPOOL_ERROR_INVALID_ARGUMENT);
    CHECK_EQUAL(
        unspool_cursor_init_registers(&given, space, registers, count, UNSPOOL_START_SUSPENDED), 0);
    CHECK(unspool_cursor_space(&given) == space);

    /* A copy that ends at the fifth frame's own data holds four steps. */
    unspool_frame frames[5];
    static char copy[4096];
    CHECK_EQUAL(unspool_cursor_backtrace(&here, frames, LENGTH(frames), NULL), LENGTH(frames));
    size_t size = (size_t)(frames[4].sp + LINKAGE_SIZE - frames[0].sp);
    CHECK(size <= sizeof copy);
    memcpy(copy, (void *)(uintptr_t)frames[0].sp, size);
    unspool_cursor_set_stack(&given, frames[0].sp, copy, size);
    for (size_t i = 1; i < LENGTH(frames); i++) {
        CHECK_EQUAL(unspool_step(&given), 1);
        CHECK_EQUAL(unspool_cursor_pc(&given), frames[i].pc);
    }
    CHECK_EQUAL(unspool_step(&given), UNSPOOL_ERROR_END_OF_SNAPSHOT);
    CHECK(unspool_cursor_fault_address(&given) >= frames[4].sp);
}

static void given_registers_walk_a_copied_stack_to_its_end(void)
{
    at_depth(8, check_given_registers);
}

static volatile int resumed;

static KEEP void abandon_frames(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    for (int i = 0; i < 5; i++)
        CHECK_EQUAL(unspool_step(&cursor), 1);
    resumed++;
    FAIL("resume returned %d", unspool_cursor_resume(&cursor, 0));
}

static void resume_keeps_the_callers_registers(void)
{
    uint64_t state = 7, replay = 7;
    uint64_t first = live_random(&state), second = live_random(&state);
    at_depth(3, abandon_frames);
    CHECK_EQUAL(resumed, 1);
    CHECK_EQUAL(first, live_random(&replay));
    CHECK_EQUAL(second, live_random(&replay));
}

static void a_read_never_faults(void)
{
    unspool_space *space = unspool_space_local();
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    memcpy(pages + page - 8, "the end", 8);
    CHECK(mprotect(pages + page, page, PROT_NONE) == 0);

    char buffer[8];
    uint64_t end = (uintptr_t)pages + page;
    errno = EDOM;
    CHECK_EQUAL(unspool_space_read(space, end - 8, buffer, 8), 0);
    CHECK(strcmp(buffer, "the end") == 0);
    /* The first read maps a page of its own, which could have filled this hole. */
    CHECK(munmap(pages + 2 * page, page) == 0);
    const uint64_t unreadable[] = {end - 4, end, end + page, 0, UINTPTR_MAX - 3};
    for (size_t i = 0; i < LENGTH(unreadable); i++)
        CHECK_EQUAL(unspool_space_read(space, unreadable[i], buffer, 8), UNSPOOL_ERROR_UNREADABLE);
    CHECK_EQUAL(errno, EDOM);
}

static void the_program_is_a_module_and_the_stack_is_not(void)
{
    unspool_space *space = unspool_space_local();
    unspool_module module;
    CHECK_EQUAL(unspool_space_module(space, (uintptr_t)at_depth, &module), 0);
    CHECK(strstr(module.path, "cursor") != NULL);
    CHECK(module.start <= getauxval(AT_PHDR) && (uintptr_t)&resumed < module.end);
    CHECK_EQUAL(unspool_space_module(space, (uintptr_t)&module, &module), UNSPOOL_ERROR_NOT_FOUND);
    CHECK_EQUAL(unspool_space_module(space, 0, &module), UNSPOOL_ERROR_NOT_FOUND);
}

static void every_error_has_its_own_text(void)
{
    for (int error = -1; error >= UNSPOOL_ERROR_BYTE_ORDER; error--) {
        bool is_reworded = error == UNSPOOL_ERROR_TRUNCATED || error == UNSPOOL_ERROR_BUSY;
        CHECK_EQUAL(strcmp(unspool_error_text(error), unspool_stop_text(error)) != 0, is_reworded);
        for (int other = error - 1; other >= UNSPOOL_ERROR_BYTE_ORDER; other--)
            CHECK(strcmp(unspool_error_text(error), unspool_error_text(other)) != 0);
    }
    CHECK(strcmp(unspool_stop_text(0), "outermost frame") == 0);
    CHECK(unspool_error_text(INT32_MIN) != NULL && unspool_error_text(1000) != NULL);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_backtrace_honours_every_skip_and_capacity),
        LIVE_CASE(a_copied_cursor_goes_on_in_pieces),
        LIVE_CASE(the_last_frame_stays_after_the_end),
        LIVE_CASE(the_cfa_is_the_compilers),
        LIVE_CASE(a_procedure_spans_its_function),
        LIVE_CASE(given_registers_walk_a_copied_stack_to_its_end),
        LIVE_CASE(resume_keeps_the_callers_registers),
        LIVE_CASE(a_read_never_faults),
        LIVE_CASE(the_program_is_a_module_and_the_stack_is_not),
        LIVE_CASE(every_error_has_its_own_text),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
