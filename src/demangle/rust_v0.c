/* Rust's v0 mangling, as "v0 Symbol Format" in the rustc book defines it. The grammar is in the
 * order of the text, so one pass reads and prints, and a back-reference reads its target again. */
#include "demangle/job.h"

#include "base/text.h"
#include "demangle/punycode.h"

struct rust_reader {
    struct demangle_job *job;
    const char *start, *at, *end;
    uint64_t bound_lifetimes;
    bool is_silent; /* In a part that is read but not shown. */
};

/* Where a path stands, which decides how its generic arguments are spelled. */
enum path_place {
    PATH_IN_VALUE, /* f::<T> */
    PATH_IN_TYPE,  /* Vec<T> */
    PATH_IN_DYN,   /* Fn<T, left open for the associated types */
};

static bool print_path(struct rust_reader *in, enum path_place place);
static void print_type(struct rust_reader *in);
static void print_constant(struct rust_reader *in);

static char peek(const struct rust_reader *in)
{
    if (in->at == in->end || in->job->failed)
        return '\0';
    return *in->at;
}

static char next(struct rust_reader *in)
{
    char character = peek(in);
    if (character)
        in->at++;
    else
        in->job->failed = true;
    return character;
}

static bool take(struct rust_reader *in, char expected)
{
    return peek(in) == expected && next(in);
}

static void say(struct rust_reader *in, const char *string)
{
    if (!in->is_silent)
        job_say(in->job, string);
}

static void say_number(struct rust_reader *in, uint64_t number)
{
    if (!in->is_silent)
        job_say_number(in->job, number);
}

static uint64_t read_base62(struct rust_reader *in)
{
    if (take(in, '_'))
        return 0;
    uint64_t value = 0;
    for (char digit; (digit = next(in)) && digit != '_';) {
        in->job->failed |= !is_digit(digit) && !is_lower(digit) && !is_upper(digit);
        int zero = is_digit(digit) ? '0' : is_lower(digit) ? 'a' - 10 : 'A' - 36;
        value = value * 62 + (uint64_t)(digit - zero);
        in->job->steps++;
    }
    return value + 1;
}

/* Reads a number that follows `tag`, and is 0 if the tag is absent. */
static uint64_t read_tagged(struct rust_reader *in, char tag)
{
    return take(in, tag) ? read_base62(in) + 1 : 0;
}

/* Moves to the target of a back-reference whose tag has been read. Returns where to go on, or NULL
 * if there is no need to read the target. */
static const char *follow(struct rust_reader *in)
{
    uint64_t position = (uint64_t)(in->at - 1 - in->start);
    uint64_t target = read_base62(in);
    in->job->failed |= target >= position;
    if (in->job->failed || in->is_silent)
        return NULL;
    const char *resume = in->at;
    in->at = in->start + target;
    return resume;
}

static void print_referent(struct rust_reader *in, void (*print)(struct rust_reader *))
{
    const char *resume = follow(in);
    if (resume) {
        print(in);
        in->at = resume;
    }
}

/* Prints items up to an "E", and returns how many there were. */
static size_t print_list(struct rust_reader *in, void (*print)(struct rust_reader *),
                         const char *separator)
{
    size_t count = 0;
    for (; !in->job->failed && !take(in, 'E'); count++) {
        if (count > 0)
            say(in, separator);
        print(in);
    }
    return count;
}

static void print_tuple(struct rust_reader *in, void (*print)(struct rust_reader *))
{
    say(in, "(");
    say(in, print_list(in, print, ", ") == 1 ? ",)" : ")");
}

/* Returns the bytes of an identifier, which end at the reader's new position. */
static const char *read_identifier(struct rust_reader *in)
{
    size_t length = 0;
    in->job->failed |= !is_digit(peek(in));
    if (!take(in, '0'))
        while (is_digit(peek(in)) && length <= (size_t)(in->end - in->at))
            length = length * 10 + (size_t)(next(in) - '0');
    take(in, '_');
    in->job->failed |= length > (size_t)(in->end - in->at);
    const char *bytes = in->at;
    in->at += in->job->failed ? 0 : length;
    return bytes;
}

/* Prints `prefix` and an identifier, unless that is empty. */
static void print_identifier(struct rust_reader *in, const char *prefix)
{
    bool is_punycode = take(in, 'u');
    const char *bytes = read_identifier(in);
    if (bytes == in->at || in->is_silent)
        return;
    job_say(in->job, prefix);
    if (is_punycode)
        punycode_print(in->job, bytes, in->at);
    else
        job_write(in->job, bytes, (size_t)(in->at - bytes));
}

/* `index` counts binders outwards from 1. With 0, the lifetime was erased. */
static void print_lifetime(struct rust_reader *in, uint64_t index)
{
    uint64_t depth = in->bound_lifetimes - index;
    in->job->failed |= index > in->bound_lifetimes;
    if (index > 0 && depth < 26) {
        say(in, (char[]){'\'', (char)('a' + depth), '\0'});
    } else {
        say(in, "'_");
        if (index > 0)
            say_number(in, depth);
    }
}

static void print_binder(struct rust_reader *in)
{
    uint64_t count = read_tagged(in, 'G');
    for (uint64_t i = 0; i < count && job_step(in->job); i++) {
        say(in, i == 0 ? "for<" : ", ");
        in->bound_lifetimes++;
        print_lifetime(in, 1);
    }
    if (count > 0)
        say(in, "> ");
}

static void print_generic_argument(struct rust_reader *in)
{
    if (take(in, 'L'))
        print_lifetime(in, read_base62(in));
    else if (take(in, 'K'))
        print_constant(in);
    else
        print_type(in);
}

static void skip_path(struct rust_reader *in)
{
    bool was_silent = in->is_silent;
    in->is_silent = true;
    print_path(in, PATH_IN_TYPE);
    in->is_silent = was_silent;
}

/* Prints the last part of a nested path. An upper-case namespace holds what has no name. */
static void print_path_segment(struct rust_reader *in, char namespace)
{
    uint64_t disambiguator = read_tagged(in, 's');
    if (is_lower(namespace)) {
        print_identifier(in, "::");
        return;
    }
    in->job->failed |= !is_upper(namespace);
    say(in, "::{");
    say(in, namespace == 'C' ? "closure" : namespace == 'S' ? "shim" : (char[]){namespace, '\0'});
    print_identifier(in, ":");
    say(in, "#");
    say_number(in, disambiguator);
    say(in, "}");
}

/* Returns whether it left a list of generic arguments open. */
static bool print_path(struct rust_reader *in, enum path_place place)
{
    if (!job_step(in->job))
        return false;
    enum path_place inner = place == PATH_IN_VALUE ? PATH_IN_VALUE : PATH_IN_TYPE;
    char tag = next(in);
    switch (tag) {
    case 'C': /* A crate, whose disambiguator is its hash. */
        read_tagged(in, 's');
        print_identifier(in, "");
        return false;
    case 'N': {
        char namespace = next(in);
        print_path(in, inner);
        print_path_segment(in, namespace);
        return false;
    }
    case 'M': /* An inherent impl. */
    case 'X': /* A trait's impl. */
    case 'Y': /* A trait's definition. */
        if (tag != 'Y') {
            read_tagged(in, 's');
            skip_path(in);
        }
        say(in, "<");
        print_type(in);
        if (tag != 'M') {
            say(in, " as ");
            print_path(in, PATH_IN_TYPE);
        }
        say(in, ">");
        return false;
    case 'I':
        print_path(in, inner);
        say(in, place == PATH_IN_VALUE ? "::<" : "<");
        print_list(in, print_generic_argument, ", ");
        if (place != PATH_IN_DYN)
            say(in, ">");
        return place == PATH_IN_DYN;
    case 'B': {
        const char *resume = follow(in);
        bool is_open = resume && print_path(in, place);
        in->at = resume ? resume : in->at;
        return is_open;
    }
    default:
        in->job->failed = true;
        return false;
    }
}

static const char *basic_type_name(char tag)
{
    /* clang-format off */
    static const char *const names['z' - 'a' + 1] = {
        "i8", "bool", "char", "f64", "str", "f32", NULL, "u8", "isize", "usize", NULL, "i32", "u32",
        "i128", "u128", "_", NULL, NULL, "i16", "u16", "()", "...", NULL, "i64", "u64", "!"};
    /* clang-format on */
    size_t index = (size_t)(tag - 'a');
    return index < sizeof names / sizeof *names ? names[index] : NULL;
}

static void print_function_type(struct rust_reader *in)
{
    print_binder(in);
    if (take(in, 'U'))
        say(in, "unsafe ");
    if (take(in, 'K')) {
        say(in, "extern \"");
        const char *abi = take(in, 'C') ? in->at - 1 : read_identifier(in);
        for (; abi < in->at && job_step(in->job); abi++)
            say(in, *abi == '_' ? "-" : (char[]){*abi, '\0'});
        say(in, "\" ");
    }
    say(in, "fn(");
    print_list(in, print_type, ", ");
    say(in, ")");
    if (!take(in, 'u')) {
        say(in, " -> ");
        print_type(in);
    }
}

static void print_dyn_trait(struct rust_reader *in)
{
    bool is_open = print_path(in, PATH_IN_DYN);
    for (; take(in, 'p'); is_open = true) {
        print_identifier(in, is_open ? ", " : "<");
        say(in, " = ");
        print_generic_argument(in);
    }
    if (is_open)
        say(in, ">");
}

/* Prints the lifetime that follows an "L" between two strings, unless it was erased. */
static void print_optional_lifetime(struct rust_reader *in, const char *before, const char *after)
{
    uint64_t index = take(in, 'L') ? read_base62(in) : 0;
    if (index > 0) {
        say(in, before);
        print_lifetime(in, index);
        say(in, after);
    }
}

static void print_type(struct rust_reader *in)
{
    if (!job_step(in->job))
        return;
    uint64_t outer_lifetimes = in->bound_lifetimes;
    char tag = next(in);
    switch (tag) {
    case 'R':
    case 'Q':
        say(in, "&");
        print_optional_lifetime(in, "", " ");
        say(in, tag == 'Q' ? "mut " : "");
        print_type(in);
        break;
    case 'P':
    case 'O':
        say(in, tag == 'O' ? "*mut " : "*const ");
        print_type(in);
        break;
    case 'A':
    case 'S':
        say(in, "[");
        print_type(in);
        if (tag == 'A') {
            say(in, "; ");
            print_constant(in);
        }
        say(in, "]");
        break;
    case 'T':
        print_tuple(in, print_type);
        break;
    case 'F':
        print_function_type(in);
        in->bound_lifetimes = outer_lifetimes;
        break;
    case 'D':
        say(in, "dyn ");
        print_binder(in);
        print_list(in, print_dyn_trait, " + ");
        in->bound_lifetimes = outer_lifetimes;
        print_optional_lifetime(in, " + ", "");
        break;
    case 'B':
        print_referent(in, print_type);
        break;
    default:
        if (basic_type_name(tag)) {
            say(in, basic_type_name(tag));
        } else if (tag) {
            in->at--;
            print_path(in, PATH_IN_TYPE);
        }
    }
}

static void print_character(struct rust_reader *in, uint64_t code)
{
    char spelling[sizeof "'\\u{0123456789abcdef}'"];
    struct text text = text_over(spelling, sizeof spelling);
    if (code == '\t' || code == '\r' || code == '\n') {
        text_add(&text, code == '\t' ? "'\\t'" : code == '\r' ? "'\\r'" : "'\\n'");
    } else if (code > ' ' && code < '~') {
        text_add_bytes(&text, (char[]){'\'', (char)code, '\''}, 3);
    } else {
        text_add(&text, "'\\u{");
        text_add_hex(&text, code, 0);
        text_add(&text, "}'");
    }
    say(in, spelling);
}

/* Prints an integer, a bool or a char, with its type as c++filt does: "8: usize". */
static NOINLINE void print_scalar(struct rust_reader *in, char tag)
{
    if (take(in, 'n'))
        say(in, "-");
    const char *digits = in->at;
    uint64_t value = 0;
    while (lower_hex_value(peek(in)) >= 0 && job_step(in->job))
        value = value << 4 | (uint64_t)lower_hex_value(next(in));
    size_t length = (size_t)(in->at - digits);
    in->job->failed |= !take(in, '_') || !basic_type_name(tag);
    if (in->job->failed || in->is_silent)
        return;

    if (length > 2 * sizeof value) {
        say(in, "0x");
        job_write(in->job, digits, length);
    } else if (tag == 'b') {
        say(in, value ? "true" : "false");
    } else if (tag == 'c') {
        print_character(in, value);
    } else {
        say_number(in, value);
    }
    say(in, ": ");
    say(in, basic_type_name(tag));
}

/* The bytes of a string are in hex. Those that are not plain ASCII are shown as escapes. */
static void print_string(struct rust_reader *in)
{
    say(in, "\"");
    while (job_step(in->job) && !take(in, '_')) {
        char high = next(in), low = next(in);
        in->job->failed |= lower_hex_value(high) < 0 || lower_hex_value(low) < 0;
        int byte = lower_hex_value(high) * 16 + lower_hex_value(low);
        bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
        say(in, is_plain ? (char[]){(char)byte, '\0'} : (char[]){'\\', 'x', high, low, '\0'});
    }
    say(in, "\"");
}

static void print_field(struct rust_reader *in)
{
    read_tagged(in, 's');
    print_identifier(in, "");
    say(in, ": ");
    print_constant(in);
}

static void print_constant(struct rust_reader *in)
{
    if (!job_step(in->job))
        return;
    char tag = next(in);
    switch (tag) {
    case 'p':
        say(in, "_");
        break;
    case 'B':
        print_referent(in, print_constant);
        break;
    case 'e':
        print_string(in);
        break;
    case 'R':
    case 'Q':
        say(in, tag == 'Q' ? "&mut " : peek(in) == 'e' ? "" : "&");
        print_constant(in);
        break;
    case 'A':
        say(in, "[");
        print_list(in, print_constant, ", ");
        say(in, "]");
        break;
    case 'T':
        print_tuple(in, print_constant);
        break;
    case 'V': /* A struct or a variant: a unit, a tuple or one with named fields. */
        print_path(in, PATH_IN_VALUE);
        tag = next(in);
        in->job->failed |= tag != 'U' && tag != 'T' && tag != 'S';
        if (tag != 'U') {
            say(in, tag == 'T' ? "(" : " { ");
            print_list(in, tag == 'T' ? print_constant : print_field, ", ");
            say(in, tag == 'T' ? ")" : " }");
        }
        break;
    default:
        print_scalar(in, tag);
    }
}

void rust_v0_demangle(struct demangle_job *job, const char *start, const char *end)
{
    struct rust_reader in = {.job = job, .start = start, .at = start, .end = end};
    print_path(&in, PATH_IN_VALUE);
    /* The crate that instantiated it may follow, and then a suffix such as ".llvm.123". */
    if (is_upper(peek(&in)))
        skip_path(&in);
    job->failed |= in.at < end && *in.at != '.' && *in.at != '$';
}
