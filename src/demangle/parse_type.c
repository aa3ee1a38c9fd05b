/* Parses C++ types and template arguments: section 5.1.5 of the ABI. */
#include "demangle/parser.h"

enum {
    LETTER_COUNT = 'z' - 'a' + 1
};

static bool is_at_end_of_parameters(const struct itanium_parser *in)
{
    char code = parser_peek(in);
    return in->at == in->end || code == 'E' || code == '.' || code == 'Q' ||
           ((code == 'R' || code == 'O') && parser_peek_second(in) == 'E');
}

/* There is at least one. A lone void makes an empty list. */
node_id itanium_parameters(struct itanium_parser *in)
{
    if (parser_take(in, 'v')) {
        if (is_at_end_of_parameters(in))
            return 0;
        in->at--;
    }
    struct list_builder list = {0};
    do
        list_append(in, &list, itanium_type(in));
    while (!is_at_end_of_parameters(in));
    return list.first;
}

static NOINLINE node_id function_type(struct itanium_parser *in, unsigned qualifiers)
{
    node_id exceptions = 0;
    if (parser_take_two(in, "Do")) {
        exceptions = phrase_add(in, PHRASE_NOEXCEPT, 0, 0);
    } else if (parser_take_two(in, "DO")) {
        exceptions = phrase_add(in, PHRASE_NOEXCEPT_IF, itanium_expression(in), 0);
        parser_expect(in, 'E');
    } else if (parser_take_two(in, "Dw")) {
        exceptions = phrase_add(in, PHRASE_THROW, itanium_parameters(in), 0);
        parser_expect(in, 'E');
    }
    if (parser_take_two(in, "Dx"))
        qualifiers |= QUALIFIER_TRANSACTION_SAFE;
    parser_expect(in, 'F');
    parser_take(in, 'Y'); /* extern "C" */

    node_id result = itanium_type(in);
    node_id list = itanium_parameters(in);
    if (parser_take(in, 'R'))
        qualifiers |= QUALIFIER_LVALUE;
    else if (parser_take(in, 'O'))
        qualifiers |= QUALIFIER_RVALUE;
    parser_expect(in, 'E');
    if (exceptions) {
        list = node_add(in, NODE_LIST, 0, exceptions, list);
        qualifiers |= QUALIFIER_EXCEPTIONS;
    }
    return node_add(in, NODE_FUNCTION, qualifiers, result, list);
}

static bool is_at_function_type(const struct itanium_parser *in)
{
    char second = parser_peek_second(in);
    return parser_peek(in) == 'F' || (parser_peek(in) == 'D' && (second == 'o' || second == 'O' ||
                                                                 second == 'w' || second == 'x'));
}

/* Reads a size and its "_". The size is a number, an expression or absent. */
static node_id dimension(struct itanium_parser *in)
{
    const char *start = in->at;
    while (is_digit(parser_peek(in)))
        in->at++;
    node_id size = in->at > start           ? leaf_add(in, start)
                   : parser_peek(in) != '_' ? itanium_expression(in)
                                            : 0;
    parser_expect(in, '_');
    return size;
}

node_id itanium_template_parameter(struct itanium_parser *in)
{
    parser_expect(in, 'T');
    /* Only constraints and nested generic lambdas name the level of a parameter. */
    if (parser_take(in, 'L'))
        itanium_index(in);
    uint32_t index = itanium_index(in);
    return index <= UINT16_MAX ? node_add(in, NODE_TEMPLATE_PARAMETER, 0, index, 0)
                               : parser_fail(in);
}

static bool is_at_parameter_declaration(const struct itanium_parser *in)
{
    char code = parser_peek_second(in);
    return parser_peek(in) == 'T' &&
           (code == 'y' || code == 'k' || code == 'n' || code == 't' || code == 'p');
}

static NOINLINE node_id parameter_declaration(struct itanium_parser *in)
{
    if (!parser_step(in) || !is_at_parameter_declaration(in))
        return parser_fail(in);
    in->at += 2;
    switch (in->at[-1]) {
    case 'y':
        return phrase_add(in, PHRASE_TYPENAME, 0, 0);
    case 'k': /* A concept. */
        return itanium_name(in, false);
    case 'n':
        return phrase_add(in, PHRASE_VALUE_PARAMETER, itanium_type(in), 0);
    case 'p':
        return phrase_add(in, PHRASE_PARAMETER_PACK, parameter_declaration(in), 0);
    default: {
        node_id parameters = itanium_parameter_declarations(in);
        parser_expect(in, 'E');
        return phrase_add(in, PHRASE_TEMPLATE_CLASS, parameters, 0);
    }
    }
}

node_id itanium_parameter_declarations(struct itanium_parser *in)
{
    struct list_builder list = {0};
    while (is_at_parameter_declaration(in))
        list_append(in, &list, parameter_declaration(in));
    itanium_skip_requires_clause(in);
    return list.first;
}

static ALWAYS_INLINE node_id template_argument(struct itanium_parser *in)
{
    /* A declaration tells overloads apart, and is not shown. */
    if (is_at_parameter_declaration(in))
        parameter_declaration(in);
    switch (parser_peek(in)) {
    case 'L':
        return itanium_expression(in);
    case 'X': {
        in->at++;
        node_id expression = itanium_expression(in);
        parser_expect(in, 'E');
        return expression;
    }
    case 'I': /* As GCC wrote a pack before version 4.7. */
    case 'J':
        in->at++;
        return parser_step(in) ? node_add(in, NODE_PACK, 0, itanium_argument_list(in), 0) : 0;
    default:
        return itanium_type(in);
    }
}

node_id itanium_template_argument(struct itanium_parser *in)
{
    return template_argument(in);
}

/* Reads template arguments, and the "E" that ends them. This and the function above are inlined so
 * that each level of templates takes less stack. */
static ALWAYS_INLINE node_id argument_list(struct itanium_parser *in)
{
    node_id class_name = in->class_name;
    bool in_conversion = in->in_conversion;
    in->in_conversion = false;
    struct list_builder list = {0};
    while (parser_is_before(in, 'E')) {
        list_append(in, &list, template_argument(in));
        if (parser_peek(in) == 'Q')
            itanium_skip_requires_clause(in);
    }
    in->class_name = class_name;
    in->in_conversion = in_conversion;
    return list.first;
}

node_id itanium_argument_list(struct itanium_parser *in)
{
    return argument_list(in);
}

/* Returns `name`, with the template arguments that follow it if there are any. */
node_id itanium_optional_arguments(struct itanium_parser *in, node_id name)
{
    if (!parser_take(in, 'I'))
        return name;
    return node_add(in, NODE_TEMPLATE, 0, name, argument_list(in));
}

/* In "operator T<...>" the arguments are the operator's, unless a second list follows for that. */
static bool arguments_belong_to_conversion(struct itanium_parser *in)
{
    const char *at = in->at;
    unsigned node_count = in->node_count, substitution_count = in->substitution_count;
    if (in->job->failed)
        return true;
    itanium_optional_arguments(in, 0);
    bool has_second_list = parser_peek(in) == 'I';
    in->job->failed = false;
    in->at = at;
    in->node_count = node_count;
    in->substitution_count = substitution_count;
    return !has_second_list;
}

static NOINLINE node_id template_parameter_type(struct itanium_parser *in)
{
    if (parser_take_two(in, "Ts") || parser_take_two(in, "Tu") || parser_take_two(in, "Te"))
        return itanium_name(in, false); /* After "struct", "union" or "enum". */
    node_id parameter = itanium_template_parameter(in);
    if (parser_peek(in) != 'I' || (in->in_conversion && arguments_belong_to_conversion(in)))
        return parameter;
    return itanium_optional_arguments(in, substitution_add(in, parameter));
}

static node_id sized_float_type(struct itanium_parser *in)
{
    node_id bits = number_add(in, itanium_number(in));
    if (parser_take(in, 'x'))
        return phrase_add(in, PHRASE_EXTENDED_FLOAT, bits, 0);
    if (parser_take(in, 'b'))
        return phrase_add(in, PHRASE_BFLOAT, bits, 0);
    parser_expect(in, '_');
    return phrase_add(in, PHRASE_FLOAT, bits, 0);
}

/* Reads a type whose code is "D" and one more letter, and makes it a substitution if it is one. */
static NOINLINE node_id two_letter_type(struct itanium_parser *in)
{
    node_id type;
    if (parser_take_two(in, "Dp")) {
        type = node_add(in, NODE_EXPANSION, 0, itanium_type(in), 0);
    } else if (parser_take_two(in, "Dt") || parser_take_two(in, "DT")) {
        type = phrase_add(in, PHRASE_DECLTYPE, itanium_expression(in), 0);
        parser_expect(in, 'E');
    } else if (parser_take_two(in, "Dv")) {
        parser_take(in, '_');
        node_id size = dimension(in);
        type = phrase_add(in, PHRASE_VECTOR, itanium_type(in), size);
    } else if (parser_take_two(in, "DB") || parser_take_two(in, "DU")) {
        enum phrase phrase = in->at[-1] == 'B' ? PHRASE_BIT_INT : PHRASE_UNSIGNED_BIT_INT;
        type = phrase_add(in, phrase, dimension(in), 0);
    } else if (parser_take_two(in, "Dk") || parser_take_two(in, "DK")) {
        enum phrase phrase =
            in->at[-1] == 'k' ? PHRASE_CONSTRAINED_AUTO : PHRASE_CONSTRAINED_DECLTYPE;
        type = phrase_add(in, phrase, itanium_name(in, false), 0);
    } else if (parser_take_two(in, "DF")) {
        return sized_float_type(in);
    } else if (is_at_function_type(in)) {
        type = function_type(in, 0);
    } else {
        for (unsigned i = LETTER_COUNT; itanium_builtins[i].code[0]; i++)
            if (parser_take_two(in, itanium_builtins[i].code))
                return node_add(in, NODE_BUILTIN, i, 0, 0);
        return parser_fail(in);
    }
    return substitution_add(in, type);
}

/* Reads a type that is made of another. */
static node_id compound_type(struct itanium_parser *in)
{
    node_id operand;
    switch (*in->at++) {
    case 'P':
        return node_add(in, NODE_POINTER, 0, itanium_type(in), 0);
    case 'R':
        return node_add(in, NODE_LVALUE_REFERENCE, 0, itanium_type(in), 0);
    case 'O':
        return node_add(in, NODE_RVALUE_REFERENCE, 0, itanium_type(in), 0);
    case 'C':
        return phrase_add(in, PHRASE_COMPLEX, itanium_type(in), 0);
    case 'G':
        return phrase_add(in, PHRASE_IMAGINARY, itanium_type(in), 0);
    case 'A':
        operand = dimension(in);
        return node_add(in, NODE_ARRAY, 0, itanium_type(in), operand);
    case 'M':
        operand = itanium_type(in);
        return node_add(in, NODE_MEMBER_POINTER, 0, itanium_type(in), operand);
    case 'U': /* A vendor's qualifier. */
        operand = itanium_optional_arguments(in, itanium_source_name(in));
        return phrase_add(in, PHRASE_TWO_WORDS, itanium_type(in), operand);
    default: /* A vendor's type. */
        return itanium_optional_arguments(in, itanium_source_name(in));
    }
}

node_id itanium_type(struct itanium_parser *in)
{
    if (!parser_step(in))
        return 0;
    char code = parser_peek(in);
    switch (code) {
    case 'r':
    case 'V':
    case 'K':
    case 'F': {
        /* The qualifiers of a function are those of `this`, and the two make one substitution. */
        unsigned qualifiers = itanium_qualifiers(in);
        if (is_at_function_type(in))
            return substitution_add(in, function_type(in, qualifiers));
        return substitution_add(in, node_add(in, NODE_QUALIFIED, qualifiers, itanium_type(in), 0));
    }
    case 'U':
        if (!is_digit(parser_peek_second(in)))
            return itanium_name(in, true);
        return substitution_add(in, compound_type(in));
    case 'P':
    case 'R':
    case 'O':
    case 'C':
    case 'G':
    case 'A':
    case 'M':
    case 'u':
        return substitution_add(in, compound_type(in));
    case 'T':
        return substitution_add(in, template_parameter_type(in));
    case 'D':
        return two_letter_type(in);
    default:
        if (!is_lower(code))
            return itanium_name(in, true);
        in->at++;
        if (itanium_builtins[code - 'a'].length == 0)
            return parser_fail(in);
        return node_add(in, NODE_BUILTIN, (unsigned)(code - 'a'), 0, 0);
    }
}
