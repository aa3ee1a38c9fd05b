/* What the registry of generated code accepts, refuses and costs. No code here is ever run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "cfi/dwarf.h"
#include "host.h"
#include "jit/skip_list.h"
#include "unspool/cfi_builder.h"
#include "unspool/jit.h"

enum {
    BASE = 0x10000000,
    SIZE = 0x40,
    SECTION_ROOM = 96,
    TERMINATOR_SIZE = 4
};

static unspool_jit_code range(uint64_t start, uint64_t end)
{
    return (unspool_jit_code){.size = sizeof(unspool_jit_code), .start = start, .end = end};
}

static int add_range(uint64_t start, uint64_t end)
{
    unspool_jit_code code = range(start, end);
    return unspool_jit_add(&code);
}

/* Writes a section whose program is padded with DW_CFA_nop. Returns its size, less the terminator.
 */
static size_t write_section(uint8_t *section, uint64_t start, uint64_t end)
{
    unspool_cfi_builder cfi;
    unspool_cfi_builder_init(&cfi, HOST_ARCH.machine, section, SECTION_ROOM);
    int size = unspool_cfi_builder_finish(&cfi, start, end);
    assert_true(size > 0);
    return (size_t)size - TERMINATOR_SIZE;
}

static int is_left_empty(void **state)
{
    (void)state;
    return jit_list_overlaps(0, UINT64_MAX) ? -1 : 0;
}

static void overlaps_are_refused_and_neighbours_are_not(void **state)
{
    (void)state;
    assert_int_equal(add_range(BASE, BASE + SIZE), 0);
    assert_int_equal(add_range(BASE, BASE + SIZE), UNSPOOL_ERROR_EXISTS);
    assert_int_equal(add_range(BASE - 1, BASE + 1), UNSPOOL_ERROR_EXISTS);
    assert_int_equal(add_range(BASE + SIZE - 1, BASE + SIZE + 1), UNSPOOL_ERROR_EXISTS);
    assert_int_equal(add_range(BASE + 1, BASE + 2), UNSPOOL_ERROR_EXISTS);
    assert_int_equal(add_range(BASE - 1, BASE + SIZE + 1), UNSPOOL_ERROR_EXISTS);
    assert_int_equal(add_range(BASE - 1, BASE), 0);
    assert_int_equal(add_range(BASE + SIZE, BASE + SIZE + 1), 0);
    assert_int_equal(unspool_jit_remove(BASE + 1), UNSPOOL_ERROR_NOT_FOUND);
    assert_int_equal(unspool_jit_remove(BASE), 0);
    assert_int_equal(unspool_jit_remove(BASE), UNSPOOL_ERROR_NOT_FOUND);
    assert_int_equal(unspool_jit_remove(BASE - 1), 0);
    assert_int_equal(unspool_jit_remove(BASE + SIZE), 0);
}

#define ASSERT_REFUSED(change, error)                                                              \
    do {                                                                                           \
        unspool_jit_code code = range(BASE, BASE + SIZE);                                          \
        change;                                                                                    \
        assert_int_equal(unspool_jit_add(&code), error);                                           \
    } while (0)

static void bad_descriptions_are_refused(void **state)
{
    static const unspool_jit_line falling[] = {{8, 1}, {4, 2}}, beyond[] = {{SIZE, 1}};
    static char long_name[UNSPOOL_JIT_NAME_MAX + 2];
    const int invalid = UNSPOOL_ERROR_INVALID_ARGUMENT;
    (void)state;
    memset(long_name, 'n', sizeof long_name - 1);
    assert_int_equal(unspool_jit_add(NULL), invalid);
    assert_int_equal(unspool_jit_add_eh_frame(NULL, 8), invalid);
    ASSERT_REFUSED(code.size = 0, invalid);
    ASSERT_REFUSED(code.start = 0, invalid);
    ASSERT_REFUSED(code.end = BASE, invalid);
    ASSERT_REFUSED(code.flags = 2, invalid);
    ASSERT_REFUSED((code.flags = UNSPOOL_JIT_FRAME_POINTER, code.eh_frame = ""), invalid);
    ASSERT_REFUSED(code.eh_frame_size = 8, invalid);
    ASSERT_REFUSED(code.line_count = 1, invalid);
    ASSERT_REFUSED((code.lines = falling, code.line_count = 2), invalid);
    ASSERT_REFUSED((code.lines = beyond, code.line_count = 1), invalid);
    ASSERT_REFUSED(code.name = long_name, UNSPOOL_ERROR_LIMIT);
    ASSERT_REFUSED(code.end = code.start + UNSPOOL_JIT_SIZE_MAX + 1, UNSPOOL_ERROR_LIMIT);
}

static void assert_bad_cfi(const uint8_t *section, size_t size)
{
    ASSERT_REFUSED((code.eh_frame = section, code.eh_frame_size = size), UNSPOOL_ERROR_BAD_CFI);
}

static void malformed_cfi_is_refused(void **state)
{
    static const uint8_t last_opcodes[] = {DW_CFA_restore_state, DW_CFA_def_cfa, 0x3f};
    uint8_t section[2 * SECTION_ROOM];
    (void)state;
    size_t size = write_section(section, BASE, BASE + SIZE);
    for (size_t cut = 0; cut < size; cut++)
        assert_bad_cfi(section, cut);
    for (size_t i = 0; i < sizeof last_opcodes; i++) {
        section[size - 1] = last_opcodes[i];
        assert_bad_cfi(section, size);
        assert_int_equal(unspool_jit_add_eh_frame(section, size), UNSPOOL_ERROR_BAD_CFI);
    }

    assert_bad_cfi(section, write_section(section, BASE - 1, BASE + SIZE));
    assert_bad_cfi(section, write_section(section, BASE, BASE + SIZE + 1));
    size = write_section(section, BASE, BASE + 9);
    assert_bad_cfi(section, size + write_section(section + size, BASE + 8, BASE + SIZE));

    size = write_section(section, BASE, BASE + SIZE);
    memset(memchr(section + sizeof(uint32_t), DW_CFA_def_cfa, size), DW_CFA_nop, 3);
    assert_bad_cfi(section, size);
}

static void a_code_address_outside_the_section_is_refused(void **state)
{
    enum {
        ENCODING = 16,
        START = 28,
        LENGTH = 36
    };
    /* clang-format off */
    uint8_t section[52] = {
        16, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, DW_EH_PE_udata8, DW_CFA_def_cfa, 7, 8,
        24, 0, 0, 0, 24, 0, 0, 0};
    /* clang-format on */
    const uint64_t bounds[] = {BASE, SIZE};
    const uint64_t slot = (uintptr_t)&bounds[0];
    (void)state;
    memcpy(section + START, &bounds[0], sizeof bounds[0]);
    memcpy(section + LENGTH, &bounds[1], sizeof bounds[1]);
    assert_int_equal(unspool_jit_add_eh_frame(section, sizeof section), 0);
    assert_int_equal(unspool_jit_remove_eh_frame(section), 0);

    section[ENCODING] |= DW_EH_PE_indirect;
    memcpy(section + START, &slot, sizeof slot);
    assert_int_equal(unspool_jit_add_eh_frame(section, sizeof section), UNSPOOL_ERROR_BAD_CFI);
}

static void a_section_is_registered_whole_or_not_at_all(void **state)
{
    uint8_t section[2 * SECTION_ROOM];
    (void)state;
    size_t first = write_section(section, BASE, BASE + SIZE);
    write_section(section + first, BASE + 2 * SIZE, BASE + 3 * SIZE);
    assert_int_equal(add_range(BASE + 2 * SIZE, BASE + 2 * SIZE + 1), 0);
    assert_int_equal(unspool_jit_add_eh_frame(section, SIZE_MAX), UNSPOOL_ERROR_EXISTS);
    assert_null(jit_list_find(BASE));
    assert_int_equal(unspool_jit_remove_eh_frame(section), UNSPOOL_ERROR_NOT_FOUND);
    assert_int_equal(unspool_jit_remove(BASE + 2 * SIZE), 0);

    assert_int_equal(unspool_jit_add_eh_frame(section, SIZE_MAX), 0);
    assert_non_null(jit_list_find(BASE + 2 * SIZE));
    assert_null(jit_list_find(BASE + SIZE));
    assert_int_equal(unspool_jit_remove(BASE), UNSPOOL_ERROR_NOT_FOUND);
    assert_int_equal(unspool_jit_remove_eh_frame(section), 0);
    assert_int_equal(unspool_jit_remove_eh_frame(section), UNSPOOL_ERROR_NOT_FOUND);
}

static void a_bare_fde_finds_its_cie_or_is_refused(void **state)
{
    size_t page = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *section = pages + page;
    uint32_t cie_length;
    (void)state;
    assert_int_equal(mprotect(section, page, PROT_READ | PROT_WRITE), 0);
    size_t size = write_section(section, BASE, BASE + SIZE);
    memcpy(&cie_length, section, sizeof cie_length);
    uint8_t *fde = section + sizeof cie_length + cie_length;
    assert_int_equal(unspool_jit_add_eh_frame(fde, SIZE_MAX), 0);
    assert_non_null(jit_list_find(BASE));
    assert_int_equal(unspool_jit_remove_eh_frame(fde), 0);

    fde[sizeof(uint32_t) + 1]++; /* The CIE is now in the page that cannot be read. */
    assert_bad_cfi(fde, (size_t)(section + size - fde));
    munmap(pages, 2 * page);
}

static void random_changes_agree_with_a_table_of_owners(void **state)
{
    enum {
        SPAN = 4096,
        LONGEST = 12
    };
    static uint64_t owners[SPAN + LONGEST];
    uint64_t random = 1;
    (void)state;
    for (uint64_t round = 0; round < 50000; round++) {
        random = hash_word(random, round);
        size_t start = random % SPAN, end = start + 1 + (random >> 20) % LONGEST;
        const struct jit_record *found = jit_list_find(BASE + start);
        uint64_t owner = owners[start];
        assert_int_equal(found ? found->start : 0, owner);
        if (owner && random >> 63) {
            assert_int_equal(unspool_jit_remove(owner), 0);
            for (size_t at = owner - BASE; at < SPAN + LONGEST && owners[at] == owner; at++)
                owners[at] = 0;
            continue;
        }
        bool is_free = true;
        for (size_t at = start; at < end; at++)
            is_free &= !owners[at];
        assert_int_equal(add_range(BASE + start, BASE + end), is_free ? 0 : UNSPOOL_ERROR_EXISTS);
        for (size_t at = start; is_free && at < end; at++)
            owners[at] = BASE + start;
    }
    for (size_t at = 0; at < SPAN; at++)
        assert_int_equal(unspool_jit_remove(BASE + at) == 0, owners[at] == BASE + at);
}

extern struct jit_registry jit_registry;

/* Searches as jit/layout.h tells a reader to, and returns how many records it passed. */
static unsigned search_length(uint64_t address)
{
    unsigned passed = 0;
    jit_link *links = jit_registry.first;
    for (int level = JIT_LEVELS - 1; level >= 0; level--) {
        struct jit_record *next;
        for (; (next = pointer_to(links[level])) && next->start <= address; passed++)
            links = next->next;
    }
    return passed;
}

static void many_functions_take_little_memory_and_short_searches(void **state)
{
    enum {
        COUNT = 100000
    };
    uint8_t(*sections)[SECTION_ROOM] = calloc(COUNT, SECTION_ROOM);
    (void)state;
    for (int as_sections = 0; as_sections < 2; as_sections++) {
        size_t before = mallinfo2().uordblks;
        for (uint64_t i = 0; i < COUNT; i++) {
            unspool_jit_code code = range(BASE + i * SIZE, BASE + (i + 1) * SIZE);
            code.name = "a.function.with.a.name.of.forty.letters.";
            code.eh_frame = sections[i];
            code.eh_frame_size = write_section(sections[i], code.start, code.end);
            assert_int_equal(as_sections ? unspool_jit_add_eh_frame(sections[i], SECTION_ROOM)
                                         : unspool_jit_add(&code),
                             0);
        }
        assert_in_range((mallinfo2().uordblks - before) / COUNT, 0, 199);
        for (uint64_t i = 0; i < COUNT; i++)
            assert_in_range(search_length(BASE + i * SIZE), 1, 100);
        for (uint64_t i = 0; i < COUNT; i++)
            assert_int_equal(as_sections ? unspool_jit_remove_eh_frame(sections[i])
                                         : unspool_jit_remove(BASE + i * SIZE),
                             0);
    }
    free(sections);
}

#define TEST(name) cmocka_unit_test_teardown(name, is_left_empty)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(overlaps_are_refused_and_neighbours_are_not),
        TEST(bad_descriptions_are_refused),
        TEST(malformed_cfi_is_refused),
        TEST(a_code_address_outside_the_section_is_refused),
        TEST(a_section_is_registered_whole_or_not_at_all),
        TEST(a_bare_fde_finds_its_cie_or_is_refused),
        TEST(random_changes_agree_with_a_table_of_owners),
        TEST(many_functions_take_little_memory_and_short_searches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
