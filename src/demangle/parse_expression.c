/* Parses C++ operators and expressions (section 5.1.6 of the ABI), and the productions in tables.
 */
#include "demangle/parser.h"

static bool take_code(struct itanium_parser *in, const char *code)
{
    size_t length = 0;
    for (; code[length]; length++)
        if (in->at[length] != code[length])
            return false;
    in->at += length;
    return true;
}

node_id itanium_operator_name(struct itanium_parser *in)
{
    parser_take_two(in, "on");
    if (parser_take_two(in, "cv")) {
        bool in_conversion = in->in_conversion;
        in->in_conversion = true;
        node_id type = itanium_type(in);
        in->in_conversion = in_conversion;
        return phrase_add(in, PHRASE_CONVERSION, type, 0);
    }
    if (parser_take_two(in, "li"))
        return phrase_add(in, PHRASE_LITERAL_OPERATOR, itanium_source_name(in), 0);
    if (parser_peek(in) == 'v' && is_digit(parser_peek_second(in))) {
        in->at += 2;
        return phrase_add(in, PHRASE_VENDOR_OPERATOR, itanium_source_name(in), 0);
    }
    for (unsigned i = 0; itanium_operators[i].symbol; i++)
        if (parser_take_two(in, itanium_operators[i].code))
            return node_add(in, NODE_OPERATOR, i, 0, 0);
    return parser_fail(in);
}

static node_id expression_list(struct itanium_parser *in, char terminator)
{
    struct list_builder list = {0};
    while (parser_is_before(in, terminator))
        list_append(in, &list, itanium_expression(in));
    return list.first;
}

/* Skips an offset in bytes, which may be negative or absent. */
static void skip_offset(struct itanium_parser *in)
{
    parser_take(in, 'n');
    while (is_digit(parser_peek(in)))
        in->at++;
}

/* Skips the operands that `letter` stands for, if they are not shown. */
static bool operand_skip(struct itanium_parser *in, char letter)
{
    if (letter != '#' && letter != 'h')
        return false;
    int count = 1;
    if (letter == 'h' && !parser_take(in, 'h')) {
        parser_expect(in, 'v');
        count = 2;
    }
    for (; count > 0; count--) {
        skip_offset(in);
        parser_expect(in, '_');
    }
    return true;
}

static node_id operand_read(struct itanium_parser *in, char letter)
{
    switch (letter) {
    case 't':
        return itanium_type(in);
    case 'e':
        return itanium_expression(in);
    case 'l':
        return expression_list(in, 'E');
    case 'n':
        return itanium_name(in, false);
    case 'f':
        return itanium_encoding(in);
    case 'a':
        return itanium_template_argument(in);
    case 'A':
        return itanium_argument_list(in);
    case 's':
        return itanium_source_name(in);
    case 'o':
        return itanium_operator_name(in);
    case 'm':
        return parser_peek(in) == 'W' ? itanium_module_name(in, 0) : parser_fail(in);
    default: /* Old compilers left out the sequence ID. */
        return number_add(in, in->at == in->end ? 0 : itanium_sequence_id(in));
    }
}

/* Reads a special name or an expression, by its entry in the table of that kind. */
node_id itanium_production(struct itanium_parser *in, enum node_kind kind)
{
    const struct production *table = kind == NODE_SPECIAL ? itanium_specials : itanium_operators;
    unsigned index = 0;
    while (!take_code(in, table[index].code))
        index++;
    if (!table[index].format)
        return parser_fail(in);

    node_id operands[3] = {0};
    unsigned count = 0;
    for (const char *letter = table[index].operands; *letter; letter++)
        if (!operand_skip(in, *letter))
            operands[count++] = operand_read(in, *letter);
    if (count == 3)
        operands[1] = node_add(in, NODE_PAIR, 0, operands[1], operands[2]);
    return node_add(in, kind, index, operands[0], operands[1]);
}

/* Reads what follows an "L". */
static node_id literal(struct itanium_parser *in)
{
    if (parser_take_two(in, "_Z") || parser_take(in, 'Z')) {
        node_id encoding = itanium_encoding(in);
        parser_expect(in, 'E');
        return encoding;
    }
    node_id type = itanium_type(in);
    if (parser_take(in, 'E')) /* nullptr, a string or a lambda. */
        return type;
    bool is_negative = parser_take(in, 'n');
    const char *start = in->at;
    while (in->at < in->end && parser_peek(in) != 'E')
        in->at++;
    node_id value = in->at > start ? leaf_add(in, start) : parser_fail(in);
    parser_expect(in, 'E');
    return node_add(in, NODE_LITERAL, is_negative, type, value);
}

/* Reads the last part of a name that depends on a template parameter. */
static node_id base_unresolved_name(struct itanium_parser *in, node_id scope)
{
    if (!parser_take_two(in, "dn"))
        return itanium_optional_arguments(in, itanium_unqualified_name(in, scope, 0));
    node_id type = is_digit(parser_peek(in)) ? base_unresolved_name(in, 0) : itanium_type(in);
    node_id name = phrase_add(in, PHRASE_DESTRUCTOR, type, 0);
    return scope ? node_add(in, NODE_NESTED, 0, scope, name) : name;
}

/* Reads what follows "sr". A scope that starts with a plain name is a list up to an "E" in the ABI,
 * but one type in older symbols. Only the rest of the symbol tells which, by failing to parse. */
static node_id unresolved_name(struct itanium_parser *in)
{
    if (!is_digit(parser_peek(in)) || in->has_old_scopes)
        return base_unresolved_name(in, itanium_type(in));
    in->met_new_scopes = true;
    return base_unresolved_name(in, itanium_prefix(in, false));
}

/* Reads what follows "fp", or "fL" with its level and its "p". */
static node_id function_parameter(struct itanium_parser *in)
{
    if (parser_take(in, 'T'))
        return phrase_add(in, PHRASE_THIS, 0, 0);
    itanium_qualifiers(in);
    return phrase_add(in, PHRASE_PARAMETER, number_add(in, itanium_index(in) + 1), 0);
}

static node_id new_expression(struct itanium_parser *in)
{
    node_id placement = expression_list(in, '_');
    node_id object = itanium_type(in);
    if (parser_take_two(in, "pi"))
        object = phrase_add(in, PHRASE_CALL, object, expression_list(in, 'E'));
    else if (!parser_take(in, 'E'))
        object = phrase_add(in, PHRASE_JOINED, object, itanium_expression(in));
    if (placement)
        object = phrase_add(in, PHRASE_PLACEMENT, placement, object);
    return phrase_add(in, PHRASE_NEW, object, 0);
}

static node_id conversion(struct itanium_parser *in)
{
    node_id type = itanium_type(in);
    if (parser_take(in, '_'))
        return phrase_add(in, PHRASE_CAST_LIST, type, expression_list(in, 'E'));
    return phrase_add(in, PHRASE_CAST, type, itanium_expression(in));
}

/* The requirements are read for their substitutions, and are not shown. */
static node_id requires_expression(struct itanium_parser *in, bool has_parameters)
{
    while (has_parameters && parser_is_before(in, '_'))
        itanium_type(in);
    while (parser_is_before(in, 'E')) {
        if (parser_take(in, 'T')) {
            itanium_type(in);
        } else if (parser_take(in, 'Q')) {
            itanium_expression(in);
        } else {
            parser_expect(in, 'X');
            itanium_expression(in);
            parser_take(in, 'N');
            if (parser_take(in, 'R'))
                itanium_name(in, false);
        }
    }
    return phrase_add(in, PHRASE_REQUIRES, 0, 0);
}

/* Reads a part of an object ("so") or a converted pointer to a member ("mc"), and shows a cast. */
static node_id subobject(struct itanium_parser *in)
{
    node_id type = itanium_type(in);
    node_id object = itanium_expression(in);
    do
        skip_offset(in);
    while (parser_take(in, '_'));
    parser_take(in, 'p');
    parser_expect(in, 'E');
    return phrase_add(in, PHRASE_CAST, type, object);
}

node_id itanium_expression(struct itanium_parser *in)
{
    if (!parser_step(in))
        return 0;
    char first = parser_peek(in), second = parser_peek_second(in);
    if (parser_take(in, 'L'))
        return literal(in);
    if (first == 'T')
        return itanium_optional_arguments(in, itanium_template_parameter(in));
    if (is_digit(first) || ((first == 'o' || first == 'd') && second == 'n'))
        return base_unresolved_name(in, 0);
    if (parser_take_two(in, "sr"))
        return unresolved_name(in);
    if (parser_take_two(in, "sp"))
        return node_add(in, NODE_EXPANSION, 0, itanium_expression(in), 0);
    if (parser_take_two(in, "fp"))
        return function_parameter(in);
    if (first == 'f' && second == 'L' && is_digit(in->at[2])) {
        in->at += 2;
        itanium_number(in);
        parser_expect(in, 'p');
        return function_parameter(in);
    }
    if (parser_take_two(in, "cv"))
        return conversion(in);
    if (parser_take_two(in, "nw") || parser_take_two(in, "na"))
        return new_expression(in);
    if (parser_take_two(in, "rq") || parser_take_two(in, "rQ"))
        return requires_expression(in, second == 'Q');
    if (parser_take_two(in, "so") || parser_take_two(in, "mc"))
        return subobject(in);
    return itanium_production(in, NODE_EXPRESSION);
}

/* A constraint tells overloads apart, and is not shown. */
void itanium_skip_requires_clause(struct itanium_parser *in)
{
    if (parser_take(in, 'Q'))
        itanium_expression(in);
}
