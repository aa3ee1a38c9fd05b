/* Parses C++ symbols and the names in them: sections 5.1.2 to 5.1.4, 5.1.7 and 5.1.10 of the ABI.
 */
#include "demangle/parser.h"

enum {
    /* No larger number means anything, and ten times this fits 32 bits. */
    NUMBER_MAX = 100 * 1000 * 1000,
};

inline uint32_t itanium_number(struct itanium_parser *in)
{
    uint32_t number = 0;
    const char *at = in->at;
    while (is_digit(*at) && number < NUMBER_MAX)
        number = number * 10 + (uint32_t)(*at++ - '0');
    if (at == in->at)
        return parser_fail(in);
    in->at = at;
    return number;
}

/* "_" is 0, "0_" is 1, and so on. */
uint32_t itanium_index(struct itanium_parser *in)
{
    uint32_t index = parser_peek(in) == '_' ? 0 : itanium_number(in) + 1;
    parser_expect(in, '_');
    return index;
}

/* The same in base 36. */
uint32_t itanium_sequence_id(struct itanium_parser *in)
{
    if (parser_take(in, '_'))
        return 0;
    uint32_t index = 0;
    for (; (is_digit(*in->at) || is_upper(*in->at)) && index < NUMBER_MAX; in->at++)
        index = index * 36 + (uint32_t)(*in->at - (is_digit(*in->at) ? '0' : 'A' - 10));
    parser_expect(in, '_');
    return index + 1;
}

static ALWAYS_INLINE node_id source_name(struct itanium_parser *in)
{
    static const char anonymous[] = "_GLOBAL__N";
    uint32_t length = itanium_number(in);
    const char *start = in->at;
    if (length == 0 || length > (size_t)(in->end - start))
        return parser_fail(in);
    in->at += length;
    if (*start == '_' && length >= strlen(anonymous) &&
        memcmp(start, anonymous, strlen(anonymous)) == 0)
        return in->class_name = phrase_add(in, PHRASE_ANONYMOUS_NAMESPACE, 0, 0);
    return in->class_name = leaf_add(in, start);
}

node_id itanium_source_name(struct itanium_parser *in)
{
    return source_name(in);
}

static void skip_discriminator(struct itanium_parser *in)
{
    if (parser_take_two(in, "__")) {
        if (itanium_number(in) >= 10)
            parser_expect(in, '_');
    } else if (parser_peek(in) == '_' && is_digit(parser_peek_second(in))) {
        in->at++;
        itanium_number(in);
    }
}

static NOINLINE node_id abi_tags(struct itanium_parser *in, node_id name)
{
    node_id class_name = in->class_name;
    while (parser_take(in, 'B'))
        name = phrase_add(in, PHRASE_ABI_TAG, name, itanium_source_name(in));
    in->class_name = class_name;
    return name;
}

static bool is_phrase(const struct itanium_parser *in, node_id node, enum phrase phrase)
{
    return in->nodes[node].kind == NODE_PHRASE && in->nodes[node].detail == phrase;
}

static bool is_module(const struct itanium_parser *in, node_id node)
{
    return is_phrase(in, node, PHRASE_JOINED) || is_phrase(in, node, PHRASE_SUBMODULE) ||
           is_phrase(in, node, PHRASE_PARTITION);
}

/* Reads any further parts of the name of `module`, which may be 0. */
node_id itanium_module_name(struct itanium_parser *in, node_id module)
{
    while (parser_take(in, 'W')) {
        enum phrase phrase = parser_take(in, 'P') ? PHRASE_PARTITION
                             : module             ? PHRASE_SUBMODULE
                                                  : PHRASE_JOINED;
        module = substitution_add(in, phrase_add(in, phrase, module, itanium_source_name(in)));
    }
    return module;
}

static node_id constructor_or_destructor_name(struct itanium_parser *in)
{
    enum phrase phrase = *in->at++ == 'C' ? PHRASE_CONSTRUCTOR : PHRASE_DESTRUCTOR;
    bool is_inherited = parser_take(in, 'I');
    if (!is_digit(parser_peek(in)) || !in->class_name)
        return parser_fail(in);
    in->at++;
    if (is_inherited)
        itanium_type(in);
    return phrase_add(in, phrase, in->class_name, 0);
}

static node_id closure_type_name(struct itanium_parser *in)
{
    node_id declarations = itanium_parameter_declarations(in);
    node_id signature = node_add(in, NODE_LAMBDA, 0, declarations, itanium_parameters(in));
    itanium_skip_requires_clause(in);
    parser_expect(in, 'E');
    return phrase_add(in, PHRASE_CLOSURE, signature, number_add(in, itanium_index(in) + 1));
}

static node_id structured_binding(struct itanium_parser *in)
{
    struct list_builder names = {0};
    while (parser_is_before(in, 'E'))
        list_append(in, &names, itanium_source_name(in));
    return phrase_add(in, PHRASE_BINDING, names.first, 0);
}

/* The forms of an unqualified name other than a plain identifier. */
static node_id unusual_name(struct itanium_parser *in)
{
    if (parser_take(in, 'L')) { /* Internal linkage. */
        node_id name = itanium_source_name(in);
        skip_discriminator(in);
        return name;
    }
    if (parser_take_two(in, "Ul"))
        return closure_type_name(in);
    if (parser_take_two(in, "Ut"))
        return phrase_add(in, PHRASE_UNNAMED_TYPE, number_add(in, itanium_index(in) + 1), 0);
    if (parser_take_two(in, "DC"))
        return structured_binding(in);
    if (parser_peek(in) == 'C' || parser_peek(in) == 'D')
        return constructor_or_destructor_name(in);
    return itanium_operator_name(in);
}

/* Reads a name with the module that it is attached to, and the mark of a constrained friend. */
static NOINLINE node_id attached_name(struct itanium_parser *in, node_id module)
{
    module = itanium_module_name(in, module);
    bool is_friend = parser_take(in, 'F');
    node_id name = is_digit(parser_peek(in)) ? itanium_source_name(in) : unusual_name(in);
    if (module)
        name = phrase_add(in, PHRASE_IN_MODULE, name, module);
    return is_friend ? phrase_add(in, PHRASE_FRIEND, name, 0) : name;
}

/* Returns the name within `scope` and attached to `module`. Either may be 0. */
static ALWAYS_INLINE node_id unqualified_name(struct itanium_parser *in, node_id scope,
                                              node_id module)
{
    node_id name =
        LIKELY(is_digit(parser_peek(in)) && !module) ? source_name(in) : attached_name(in, module);
    if (parser_peek(in) == 'B')
        name = abi_tags(in, name);
    return scope ? node_add(in, NODE_NESTED, 0, scope, name) : name;
}

node_id itanium_unqualified_name(struct itanium_parser *in, node_id scope, node_id module)
{
    return unqualified_name(in, scope, module);
}

/* Reads what follows an "S". */
static node_id itanium_substitution(struct itanium_parser *in)
{
    static const char abbreviations[] = {'a', 'b', 's', 'i', 'o', 'd'};
    if (!is_lower(parser_peek(in))) {
        uint32_t index = itanium_sequence_id(in);
        return index < in->substitution_count ? in->substitutions[index] : parser_fail(in);
    }
    if (parser_take(in, 't'))
        return node_add(in, NODE_BUILTIN, BUILTIN_STD, 0, 0);

    unsigned index = 0;
    while (!parser_take(in, abbreviations[index]))
        if (++index == sizeof abbreviations)
            return parser_fail(in);
    in->class_name = phrase_add(in, PHRASE_CLASS_ALLOCATOR + index, 0, 0);
    enum phrase phrase = PHRASE_STD_ALLOCATOR + index;
    /* A constructor is named for the class, so its scope cannot be a typedef. */
    bool has_constructor =
        (parser_peek(in) == 'C' || parser_peek(in) == 'D') && is_digit(parser_peek_second(in));
    if (phrase >= PHRASE_STD_STRING && has_constructor)
        phrase += PHRASE_FULL_STRING - PHRASE_STD_STRING;
    node_id name = phrase_add(in, phrase, 0, 0);
    return parser_peek(in) == 'B' ? substitution_add(in, abi_tags(in, name)) : name;
}

/* Reads the parts of a nested name, and the "E" that ends it. */
node_id itanium_prefix(struct itanium_parser *in, bool is_substitutable)
{
    node_id name = 0, module = 0;
    while (parser_is_before(in, 'E')) {
        char code = parser_peek(in);
        if (is_digit(code)) {
            name = unqualified_name(in, name, module);
        } else if (parser_take(in, 'S')) {
            node_id known = itanium_substitution(in);
            if (is_module(in, known))
                module = known;
            else
                name = known;
            continue;
        } else if (code == 'I' && name) {
            name = itanium_optional_arguments(in, name);
        } else if (parser_take(in, 'M')) { /* After the member that a lambda initializes. */
            continue;
        } else if (code == 'D' &&
                   (parser_peek_second(in) == 't' || parser_peek_second(in) == 'T')) {
            name = itanium_type(in);
            continue;
        } else if (code == 'T') {
            name = itanium_template_parameter(in);
        } else {
            name = itanium_unqualified_name(in, name, module);
        }
        module = 0;
        if (is_substitutable && parser_peek(in) != 'E')
            substitution_add(in, name);
    }
    return name ? name : parser_fail(in);
}

static node_id nested_name(struct itanium_parser *in)
{
    bool has_explicit_this = parser_take(in, 'H');
    unsigned qualifiers = itanium_qualifiers(in);
    if (parser_take(in, 'R'))
        qualifiers |= QUALIFIER_LVALUE;
    else if (parser_take(in, 'O'))
        qualifiers |= QUALIFIER_RVALUE;
    node_id name = itanium_prefix(in, true);
    in->method_qualifiers = (uint8_t)qualifiers;
    in->has_explicit_this = has_explicit_this;
    return name;
}

/* A result type in the middle of a name would seem to belong to the whole. */
static void result_type_drop(struct itanium_parser *in, node_id encoding)
{
    if (in->nodes[encoding].kind == NODE_ENCODING)
        in->nodes[in->nodes[encoding].right].left = 0;
}

static NOINLINE node_id local_name(struct itanium_parser *in)
{
    node_id function = itanium_encoding(in);
    result_type_drop(in, function);
    parser_expect(in, 'E');
    if (parser_take(in, 'd'))
        function = phrase_add(in, PHRASE_DEFAULT_ARGUMENT, function,
                              number_add(in, itanium_index(in) + 1));
    /* "ss" is operator<=>. */
    node_id name = parser_peek_second(in) != 's' && parser_take(in, 's')
                       ? phrase_add(in, PHRASE_STRING_LITERAL, 0, 0)
                       : itanium_name(in, false);
    skip_discriminator(in);
    return node_add(in, NODE_LOCAL, 0, function, name);
}

/* The name of a type can be substituted later. That of a function or a variable cannot. */
node_id itanium_name(struct itanium_parser *in, bool is_type)
{
    if (!parser_step(in))
        return 0;
    node_id name = 0, module = 0;
    if (parser_take(in, 'N')) {
        name = nested_name(in);
    } else if (parser_take(in, 'Z')) {
        name = local_name(in);
    } else {
        node_id scope =
            parser_take_two(in, "St") ? node_add(in, NODE_BUILTIN, BUILTIN_STD, 0, 0) : 0;
        node_id known = parser_take(in, 'S') ? itanium_substitution(in) : 0;
        *(is_module(in, known) ? &module : &name) = known;
        if (!name) {
            name = itanium_unqualified_name(in, scope, module);
            if (parser_peek(in) == 'I')
                substitution_add(in, name);
        } else if (parser_peek(in) != 'I') {
            return name;
        }
        name = itanium_optional_arguments(in, name);
        in->method_qualifiers = 0;
        in->has_explicit_this = false;
    }
    return is_type ? substitution_add(in, name) : name;
}

/* Only a template's result is mangled, and not that of a constructor, destructor or conversion. */
static bool has_result_type(const struct itanium_parser *in, node_id name)
{
    const struct node *nodes = in->nodes;
    while (nodes[name].kind == NODE_LOCAL)
        name = nodes[name].right;
    if (nodes[name].kind != NODE_TEMPLATE)
        return false;
    name = nodes[name].left;
    if (nodes[name].kind == NODE_NESTED)
        name = nodes[name].right;
    while (is_phrase(in, name, PHRASE_ABI_TAG))
        name = nodes[name].left;
    return !is_phrase(in, name, PHRASE_CONSTRUCTOR) && !is_phrase(in, name, PHRASE_DESTRUCTOR) &&
           !is_phrase(in, name, PHRASE_CONVERSION);
}

static node_id function_or_data(struct itanium_parser *in)
{
    node_id name = itanium_name(in, false);
    if (in->at == in->end || parser_peek(in) == 'E' || parser_peek(in) == '.')
        return name;
    unsigned qualifiers = in->method_qualifiers;
    bool has_explicit_this = in->has_explicit_this;
    /* clang's enable_if attribute tells overloads apart, and is no part of the signature. */
    static const char enable_if[] = "Ua9enable_ifI";
    if (parser_peek(in) == 'U' && strncmp(in->at, enable_if, strlen(enable_if)) == 0) {
        in->at += strlen(enable_if);
        itanium_argument_list(in);
    }
    node_id result = has_result_type(in, name) ? itanium_type(in) : 0;
    node_id parameters = itanium_parameters(in);
    if (has_explicit_this && parameters)
        in->nodes[parameters].left =
            phrase_add(in, PHRASE_EXPLICIT_THIS, in->nodes[parameters].left, 0);
    itanium_skip_requires_clause(in);
    node_id type = node_add(in, NODE_FUNCTION, qualifiers, result, parameters);
    return node_add(in, NODE_ENCODING, 0, name, type);
}

node_id itanium_encoding(struct itanium_parser *in)
{
    if (!parser_step(in))
        return 0;
    if (parser_peek(in) == 'T' || parser_peek(in) == 'G')
        return itanium_production(in, NODE_SPECIAL);
    bool is_inner = in->at > in->start;
    node_id encoding = function_or_data(in);
    if (is_inner && in->nodes[encoding].kind == NODE_ENCODING &&
        in->nodes[in->nodes[encoding].left].kind == NODE_LOCAL)
        result_type_drop(in, encoding);
    return encoding;
}
