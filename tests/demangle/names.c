/* The demangler's contract with its callers: buffers, stack, limits and short names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "demangle/job.h"

enum {
    STACK_PROMISED = 12 * 1024,
    PAINT = 0xa5,
};

static char readable[DEMANGLED_SIZE_MAX + 1];

/* Returns `head`, `open` repeated, `middle`, and `close` repeated as often. */
static const char *nested(const char *head, const char *open, const char *middle, const char *close,
                          unsigned count)
{
    static char name[256 * 1024];
    struct text text = text_over(name, sizeof name);
    text_add(&text, head);
    for (unsigned i = 0; i < count; i++)
        text_add(&text, open);
    text_add(&text, middle);
    for (unsigned i = 0; i < count; i++)
        text_add(&text, close);
    return name;
}

static size_t demangle(const char *name)
{
    return unspool_demangle(NULL, name, readable, sizeof readable);
}

static void a_small_buffer_gets_a_prefix_and_the_whole_length(void **state)
{
    (void)state;
    static const char expected[] = "void f<int>(int)";
    assert_int_equal(unspool_demangle(NULL, "_Z1fIiJEEvT_DpT0_", NULL, 0), strlen(expected));
    for (size_t size = 1; size <= sizeof expected; size++) {
        char buffer[sizeof expected + 1];
        memset(buffer, '?', sizeof buffer);
        assert_int_equal(unspool_demangle(NULL, "_Z1fIiJEEvT_DpT0_", buffer, size),
                         strlen(expected));
        assert_memory_equal(buffer, expected, size - 1);
        assert_memory_equal(buffer + size - 1, "\0?", 2);
    }
}

static void types_are_read_only_when_asked_for(void **state)
{
    (void)state;
    assert_int_equal(demangle("f"), 0);
    unspool_demangle_type("f", readable, sizeof readable);
    assert_string_equal(readable, "float");
    unspool_demangle_type("*N12_GLOBAL__N_15ErrorE", readable, sizeof readable);
    assert_string_equal(readable, "(anonymous namespace)::Error");
}

static char *stack_top;

static void *demangle_deep_names(void *unused)
{
    static const char *const shapes[][4] = {
        {"_Z1f", "P", "i", ""},          {"_Z1f", "1AI", "i", "E"},
        {"_Z1f", "PFv", "i", "E"},       {"_Z1fI", "J", "i", "E"},
        {"_Z", "Z", "1f", "E1g"},        {"_Z", "Thn8_", "1fv", ""},
        {"_Z1fDT", "ng", "Li1EE", ""},   {"_Z1fDT", "dn1AIX", "1x", "EE"},
        {"_Z1fN1AUl", "Tp", "Ty", ""},   {"_ZN", "1a", "E", ""},
        {"_Z1f", "N1AcvT_I", "i", "EE"}, {"_R", "Nv", "Cu9gre_6ka8i", "u9gre_6ka8i"},
        {"_RIC1p", "R", "hE", ""},       {"_RIC1pK", "A", "h1_", "E"},
    };
    stack_top = __builtin_frame_address(0);
    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++)
        for (unsigned depth = 1; depth < 5000; depth += 1 + depth / 8)
            demangle(nested(shapes[i][0], shapes[i][1], shapes[i][2], shapes[i][3], depth));
    return unused;
}

static void no_name_takes_more_stack_than_is_promised(void **state)
{
    (void)state;
    static _Alignas(4096) unsigned char stack[256 * 1024];
    /* The first calls into libc may run the dynamic linker, with its large frames. */
    demangle_deep_names(NULL);
    memset(stack, PAINT, sizeof stack);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    assert_int_equal(pthread_create(&thread, &attributes, demangle_deep_names, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);

    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    assert_in_range(stack_top - (char *)stack - untouched, DEMANGLER_STACK_MAX, STACK_PROMISED);
    assert_int_not_equal(demangle(nested("_Z1f", "1AI", "i", "E", 16)), 0);
    assert_int_equal(demangle(nested("_Z1f", "1AI", "i", "E", 2000)), 0);
}

static void a_large_stack_reads_deeper_names(void **state)
{
    (void)state;
    /* A level takes over 64 bytes on any CPU, and under 1 KiB. */
    const char *name = nested("_Z1f", "1AI", "i", "E", LARGE_DEMANGLER_STACK_MAX / 1024);
    assert_int_not_equal(unspool_demangle_large(NULL, name, NULL, 0), 0);
    name = nested("_Z1f", "1AI", "i", "E", LARGE_DEMANGLER_STACK_MAX / 64);
    assert_int_equal(unspool_demangle_large(NULL, name, NULL, 0), 0);
}

/* Returns a name of `size` bytes after its "_Z", which is one identifier and its length. */
static const char *identifier_of_size(unsigned size)
{
    char head[16];
    unsigned length = size - (unsigned)snprintf(NULL, 0, "%u", size);
    snprintf(head, sizeof head, "_Z%u", length);
    return nested(head, "a", "", "", length);
}

static void a_symbolizer_reads_longer_names_than_fit_the_stack(void **state)
{
    (void)state;
    /* Each parameter takes a node for its type, and one for its place in the list. */
    const unsigned fitting = DEMANGLER_NODES_MAX / 2 - 4, too_many = DEMANGLER_NODES_MAX / 2;
    assert_int_equal(demangle(nested("_Z1f", "i", "", "", fitting)), fitting * strlen("int, ") + 1);
    assert_int_equal(demangle(nested("_Z1f", "i", "", "", too_many)), 0);
    assert_int_equal(demangle_with_pages(NULL, nested("_Z1f", "i", "", "", 20000), NULL, 0),
                     20000 * strlen("int, ") + 1);
    assert_int_not_equal(demangle(identifier_of_size(MANGLED_SIZE_MAX)), 0);
    assert_int_equal(demangle(identifier_of_size(MANGLED_SIZE_MAX + 1)), 0);
}

/* Returns a name with sizeof... of a type in which each level holds the one below it twice. The
 * search for a pack visits all of that type, and prints none of it. */
static const char *search_of_depth(unsigned depth)
{
    static char name[512];
    struct text text = text_over(name, sizeof name);
    text_add(&text, nested("_Z1fDTsZst1pI", "S_I", "iiE", "", depth));
    for (unsigned i = 0; i < depth; i++)
        text_add_bytes(&text, (char[]){'S', "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i], '_', 'E'},
                       4);
    text_add(&text, "E");
    return name;
}

static void work_is_bounded_even_where_the_result_is_short(void **state)
{
    (void)state;
    unsigned depth = (unsigned)__builtin_ctz(DEMANGLER_STEPS_MAX);
    assert_int_equal(demangle(search_of_depth(depth - 6)), strlen("f(decltype (0))"));
    assert_int_equal(demangle(search_of_depth(depth)), 0);
}

/* In Punycode, "9ca" is one "é", and each further "a" repeats it. */
static size_t demangle_accents(unsigned count)
{
    char head[16];
    snprintf(head, sizeof head, "_RCu%u_9c", count + 2);
    return demangle(nested(head, "a", "", "", count));
}

static void unicode_identifiers_have_a_limit(void **state)
{
    (void)state;
    assert_int_equal(demangle_accents(PUNYCODE_LENGTH_MAX), PUNYCODE_LENGTH_MAX * strlen("é"));
    assert_int_equal(demangle_accents(PUNYCODE_LENGTH_MAX + 1), 0);
}

static void expect_short(const char *name, const char *expected)
{
    char buffer[100];
    assert_int_equal(unspool_shorten_name(name, buffer, strlen(expected) + 1), strlen(expected));
    assert_string_equal(buffer, expected);
}

static void a_long_name_loses_its_innermost_detail_first(void **state)
{
    (void)state;
    const char *name =
        "map<string<char, traits<wchar_t> >, int>::find(key<long long> const&) const";
    expect_short(name, name);
    expect_short(name, "map<string<char, traits<...> >, int>::find(key<long long> const&) const");
    expect_short(name, "map<string<...>, int>::find(key<long long> const&) const");
    expect_short(name, "map<...>::find(key<...> const&) const");
    expect_short(name, "map<...>::find(...) const");
    expect_short(name, "ma...nst");
    expect_short("operator<< <stream<char> >(a->b)", "operator<< <...>(a->b)");
    expect_short("f<(1)<(2), long>::operator><double>()", "f<...>::operator><...>()");
    expect_short("<p::Map<fn() -> u8> as p::Get<usize>>::get", "<p::Map<...> as p::Get<...>>::get");
    expect_short("(anonymous namespace)::f(int, int)", "(anonymous namespace)::f(...)");

    char buffer[11];
    unspool_shorten_name("éééééééééé", buffer, sizeof buffer);
    assert_string_equal(buffer, "é...éé");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_buffer_gets_a_prefix_and_the_whole_length),
        cmocka_unit_test(types_are_read_only_when_asked_for),
        cmocka_unit_test(no_name_takes_more_stack_than_is_promised),
        cmocka_unit_test(a_large_stack_reads_deeper_names),
        cmocka_unit_test(a_symbolizer_reads_longer_names_than_fit_the_stack),
        cmocka_unit_test(work_is_bounded_even_where_the_result_is_short),
        cmocka_unit_test(unicode_identifiers_have_a_limit),
        cmocka_unit_test(a_long_name_loses_its_innermost_detail_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
