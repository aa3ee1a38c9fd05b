/* Spells the tree of a C++ name as GNU's c++filt does, down to its spaces. */
#include "demangle/vocabulary.h"

/* The argument lists of the function templates that enclose a node, 16 bits each, with the
 * innermost lowest. A template parameter stands for an argument in the innermost, and that argument
 * is read in the rest. So following parameters always ends. */
typedef uint64_t template_scope;

enum {
    SCOPE_BITS = 16,
    WHOLE_PACK = -1,
};

struct tree_printer {
    struct demangle_job *job;
    const char *mangled;
    size_t mangled_size;
    const struct node *nodes;
    int pack_index; /* Which element of each pack the present expansion is at. */
    node_id lambda; /* Set inside the signature of a lambda, whose parameters have no arguments. */
};

/* A node, and the scope in which to read it. */
struct term {
    node_id node;
    template_scope scope;
};

typedef void node_printer(struct tree_printer *out, const struct node *node, template_scope scope);

static node_printer print_nested, print_template, print_other;

/* Prints any node. The commonest kinds are kept away from the large frame of print_other. */
static ALWAYS_INLINE void print(struct tree_printer *out, node_id id, template_scope scope)
{
    const struct node *node = &out->nodes[id];
    if (node->kind == NODE_TEXT)
        job_write_word(out->job, out->mangled + node->left, node->right,
                       out->mangled_size - node->left);
    else if (node->kind == NODE_BUILTIN)
        job_write_word(out->job, itanium_builtins[node->detail].name,
                       itanium_builtins[node->detail].length,
                       sizeof itanium_builtins[node->detail].name);
    else if (node->kind == NODE_NESTED)
        print_nested(out, node, scope);
    else if (node->kind == NODE_TEMPLATE)
        print_template(out, node, scope);
    else
        print_other(out, node, scope);
}

static node_id list_item(struct tree_printer *out, node_id list, unsigned index)
{
    for (; list && index > 0; index--, out->job->steps++)
        list = out->nodes[list].right;
    return out->nodes[list].left;
}

static unsigned list_length(struct tree_printer *out, node_id list)
{
    unsigned length = 0;
    for (; list; list = out->nodes[list].right)
        length++;
    out->job->steps += length;
    return length;
}

/* Follows template parameters to their arguments. */
static inline struct term resolve(struct tree_printer *out, node_id node, template_scope scope)
{
    while (out->nodes[node].kind == NODE_TEMPLATE_PARAMETER && !out->lambda) {
        node = list_item(out, (node_id)scope, out->nodes[node].left);
        scope >>= SCOPE_BITS;
        if (out->nodes[node].kind == NODE_PACK && out->pack_index != WHOLE_PACK)
            node = list_item(out, out->nodes[node].left, (unsigned)out->pack_index);
        out->job->failed |= !node;
    }
    return (struct term){node, scope};
}

/* Returns the first pack that a template parameter under `id` stands for, or 0. */
static node_id pack_find(struct tree_printer *out, node_id id, template_scope scope)
{
    for (; id && job_step(out->job); id = out->nodes[id].right) {
        const struct node *node = &out->nodes[id];
        if (node->kind == NODE_TEMPLATE_PARAMETER) {
            node_id argument = out->lambda ? 0 : list_item(out, (node_id)scope, node->left);
            return out->nodes[argument].kind == NODE_PACK ? argument : 0;
        }
        if (node->kind < NODE_TEMPLATE_PARAMETER || node->kind == NODE_EXPANSION ||
            node->kind == NODE_LAMBDA)
            return 0;
        node_id pack = pack_find(out, node->left, scope);
        if (pack)
            return pack;
    }
    return 0;
}

static unsigned pack_length(struct tree_printer *out, node_id pack)
{
    return list_length(out, out->nodes[pack].left);
}

/* Returns the value of sizeof... for a pack, or for a list of arguments with expansions in it. */
static unsigned argument_count(struct tree_printer *out, node_id id, template_scope scope)
{
    if (out->nodes[id].kind != NODE_LIST)
        return pack_length(out, pack_find(out, id, scope));
    unsigned count = 0;
    for (; id; id = out->nodes[id].right) {
        const struct node *item = &out->nodes[out->nodes[id].left];
        count +=
            item->kind == NODE_EXPANSION ? pack_length(out, pack_find(out, item->left, scope)) : 1;
    }
    return count;
}

/* Empty packs at the end take their commas with them. Like c++filt, this then takes the last
 * character to be a space still, and so writes ">>" where it would write "> >". */
static void print_list(struct tree_printer *out, node_id list, template_scope scope)
{
    struct demangle_job *job = out->job;
    size_t end = job->length;
    while (list && !job->failed) {
        size_t start = job->length;
        print(out, out->nodes[list].left, scope);
        if (job->length > start)
            end = job->length;
        list = out->nodes[list].right;
        if (list)
            job_put_two(job, ',', ' ');
    }
    job->length = end;
}

static bool is_phrase_node(const struct node *node, enum phrase phrase)
{
    return node->kind == NODE_PHRASE && node->detail == phrase;
}

static void print_operand(struct tree_printer *out, node_id id, template_scope scope)
{
    const struct node *node = &out->nodes[id];
    const char *code = node->kind == NODE_EXPRESSION ? itanium_operators[node->detail].code : "";
    bool is_simple = node->kind == NODE_TEXT || node->kind == NODE_NESTED ||
                     is_phrase_node(node, PHRASE_PARAMETER) || is_phrase_node(node, PHRASE_THIS) ||
                     strcmp(code, "il") == 0 || strcmp(code, "tl") == 0;
    if (!is_simple)
        job_put(out->job, '(');
    print(out, id, scope);
    if (!is_simple)
        job_put(out->job, ')');
}

/* A function that is called has no type shown. Nor has a plain member whose address is taken. */
static node_id function_operand(const struct tree_printer *out, node_id id, bool is_address)
{
    const struct node *node = &out->nodes[id];
    if (node->kind != NODE_ENCODING)
        return id;
    bool is_plain_member =
        out->nodes[node->left].kind == NODE_NESTED && out->nodes[node->right].detail == 0;
    return !is_address || is_plain_member ? node->left : id;
}

/* Prints what "%" and `letter` stand for in the format of `node`. */
static NOINLINE void print_directive(struct tree_printer *out, char letter, const struct node *node,
                                     template_scope scope)
{
    const struct node *pair = &out->nodes[node->right];
    node_id second = pair->kind == NODE_PAIR ? pair->left : node->right;
    int pack_index = out->pack_index;
    switch (letter) {
    case '1':
    case '2':
        print(out, letter == '1' ? node->left : second, scope);
        break;
    case 'a':
    case 'b':
    case 'c':
        print_operand(out,
                      letter == 'a'   ? node->left
                      : letter == 'b' ? second
                                      : pair->right,
                      scope);
        break;
    case 'f':
        print_operand(out, function_operand(out, node->left, out->job->last == '&' && !second),
                      scope);
        break;
    case 'o':
        job_say(out->job, itanium_operators[node->detail].symbol);
        break;
    case 'n':
        job_say_number(out->job, argument_count(out, node->left, scope));
        break;
    case 'p':
        if (out->nodes[node->left].kind == NODE_OPERATOR)
            job_say(out->job, itanium_operators[out->nodes[node->left].detail].symbol);
        break;
    default:
        out->pack_index = WHOLE_PACK;
        print_operand(out, letter == 'q' ? second : pair->right, scope);
        out->pack_index = pack_index;
    }
}

static NOINLINE void print_format(struct tree_printer *out, const char *format,
                                  const struct node *node, template_scope scope)
{
    for (;; format += 2) {
        format = job_say_until(out->job, format, '%');
        if (!*format)
            return;
        print_directive(out, format[1], node, scope);
    }
}

static NOINLINE void print_expansion(struct tree_printer *out, node_id pattern,
                                     template_scope scope)
{
    node_id pack = pack_find(out, pattern, scope);
    if (!pack) {
        print_operand(out, pattern, scope);
        job_say(out->job, "...");
        return;
    }
    int outer_index = out->pack_index;
    int length = (int)pack_length(out, pack);
    for (int i = 0; i < length && !out->job->failed; i++) {
        if (i > 0)
            job_say(out->job, ", ");
        out->pack_index = i;
        print(out, pattern, scope);
    }
    out->pack_index = outer_index;
}

static NOINLINE void print_literal(struct tree_printer *out, const struct node *literal,
                                   template_scope scope)
{
    const struct node *type = &out->nodes[literal->left], *value = &out->nodes[literal->right];
    const struct builtin_type *builtin =
        type->kind == NODE_BUILTIN ? &itanium_builtins[type->detail] : NULL;
    int code = builtin ? builtin->code[0] : 0;
    char digit = out->mangled[value->left];
    if (code == 'b' && value->right == 1 && !literal->detail && (digit == '0' || digit == '1')) {
        job_say(out->job, digit == '1' ? "true" : "false");
        return;
    }
    bool has_suffix = builtin && builtin->literal_suffix[0] != '-';
    bool is_floating = code >= 'd' && code <= 'g'; /* Its value is its bytes, in hex. */
    if (!has_suffix)
        print_format(out, "(%1)", literal, scope);
    if (literal->detail)
        job_put(out->job, '-');
    print_format(out, is_floating ? "[%2]" : "%2", literal, scope);
    if (has_suffix)
        job_say(out->job, builtin->literal_suffix);
}

/* A lambda's template parameters have no names, so they are called for their kind and number. */
static NOINLINE void print_lambda_parameter(struct tree_printer *out, unsigned index)
{
    const struct node *declaration =
        &out->nodes[list_item(out, out->nodes[out->lambda].left, index)];
    bool is_declared = declaration->kind != NODE_NONE;
    if (is_phrase_node(declaration, PHRASE_PARAMETER_PACK))
        declaration = &out->nodes[declaration->left];
    job_say(out->job, !is_declared                                          ? "auto:"
                      : is_phrase_node(declaration, PHRASE_VALUE_PARAMETER) ? "$N"
                      : is_phrase_node(declaration, PHRASE_TEMPLATE_CLASS)  ? "$TT"
                                                                            : "$T");
    job_say_number(out->job, is_declared ? index : index + 1);
}

static NOINLINE void print_lambda(struct tree_printer *out, node_id lambda, template_scope scope)
{
    node_id outer = out->lambda;
    out->lambda = lambda;
    unsigned index = 0;
    for (node_id cell = out->nodes[lambda].left; cell && !out->job->failed; index++) {
        job_say(out->job, index == 0 ? "<" : ", ");
        print(out, out->nodes[cell].left, scope);
        job_put(out->job, ' ');
        print_lambda_parameter(out, index);
        cell = out->nodes[cell].right;
    }
    print_format(out, index > 0 ? ">(%2)" : "(%2)", &out->nodes[lambda], scope);
    out->lambda = outer;
}

static void print_qualifiers(struct tree_printer *out, unsigned qualifiers)
{
    static const char words[][WORD_COPY_SIZE] = {" const", " volatile", " restrict", " &", " &&"};
    static const uint8_t lengths[] = {6, 9, 9, 2, 3};
    for (unsigned i = 0; i < sizeof lengths && qualifiers >> i; i++)
        if (qualifiers >> i & 1)
            job_write_word(out->job, words[i], lengths[i], sizeof words[i]);
}

static bool is_reference(unsigned kind)
{
    return kind == NODE_LVALUE_REFERENCE || kind == NODE_RVALUE_REFERENCE;
}

/* Returns the kind of a type, looking through its qualifiers. */
static unsigned unqualified_kind(struct tree_printer *out, struct term type)
{
    while (out->nodes[type.node].kind == NODE_QUALIFIED && job_step(out->job))
        type = resolve(out, out->nodes[type.node].left, type.scope);
    return out->nodes[type.node].kind;
}

/* Returns the type that `node` is made of. Through a template parameter, a reference can refer to
 * a reference and a qualifier can come twice. Such pairs collapse into `node`. */
static ALWAYS_INLINE struct term inner_type(struct tree_printer *out, struct node *node,
                                            template_scope scope)
{
    for (struct term inner = {node->left, scope};; inner.node = out->nodes[inner.node].left) {
        inner = resolve(out, inner.node, inner.scope);
        const struct node *next = &out->nodes[inner.node];
        if (node->kind == NODE_QUALIFIED && next->kind == NODE_QUALIFIED)
            node->detail |= next->detail;
        else if (!is_reference(node->kind) || !is_reference(next->kind))
            return inner;
        else if (next->kind == NODE_LVALUE_REFERENCE)
            node->kind = NODE_LVALUE_REFERENCE;
        out->job->steps++;
    }
}

/* Prints the part of a type that goes before the declarator: the "int (*" of "int (*name)[3]".
 * Returns whether there is a part to go after it. */
static bool print_type_start(struct tree_printer *out, node_id id, template_scope scope)
{
    struct demangle_job *job = out->job;
    struct term type = resolve(out, id, scope);
    struct node node = out->nodes[type.node];
    if (!job_step(job))
        return false;
    if (node.kind < NODE_POINTER) {
        print(out, type.node, type.scope);
        return false;
    }
    struct term inner = inner_type(out, &node, type.scope);
    bool has_end = false;
    if (out->nodes[inner.node].kind < NODE_POINTER)
        print(out, inner.node, inner.scope);
    else
        has_end = print_type_start(out, inner.node, inner.scope);
    if (node.kind == NODE_FUNCTION && !has_end)
        job_put(job, ' ');
    if (node.kind == NODE_FUNCTION || node.kind == NODE_ARRAY)
        return true;
    if (node.kind == NODE_QUALIFIED) {
        print_qualifiers(out, node.detail);
        return has_end;
    }

    unsigned inner_kind = has_end ? unqualified_kind(out, inner) : NODE_NONE;
    if (inner_kind == NODE_ARRAY) {
        job_say(job, " (");
    } else if (inner_kind == NODE_FUNCTION) {
        bool follows_star = job->last == '*' && node.kind != NODE_MEMBER_POINTER;
        job_say(job, job->last == ' ' || follows_star ? "(" : " (");
    }
    if (node.kind == NODE_MEMBER_POINTER)
        print_format(out, job->last == '(' ? "%2::*" : " %2::*", &out->nodes[type.node],
                     type.scope);
    else
        job_put(job, node.kind == NODE_POINTER ? '*' : '&');
    if (node.kind == NODE_RVALUE_REFERENCE)
        job_put(job, '&');
    return has_end;
}

static void print_signature(struct tree_printer *out, node_id function, template_scope scope)
{
    const struct node *node = &out->nodes[function], *first = &out->nodes[node->right];
    job_put(out->job, '(');
    print_list(out, node->detail & QUALIFIER_EXCEPTIONS ? first->right : node->right, scope);
    job_put(out->job, ')');
    if (node->detail & QUALIFIER_TRANSACTION_SAFE)
        job_say(out->job, " transaction_safe");
    if (node->detail & QUALIFIER_EXCEPTIONS)
        print(out, first->left, scope);
    print_qualifiers(out, node->detail);
}

/* Prints the part of a type that goes after the declarator. */
static void print_type_end(struct tree_printer *out, node_id id, template_scope scope)
{
    struct term type = resolve(out, id, scope);
    while (out->nodes[type.node].kind >= NODE_POINTER && job_step(out->job)) {
        struct node node = out->nodes[type.node];
        struct term inner = inner_type(out, &node, type.scope);
        if (node.kind == NODE_FUNCTION) {
            print_signature(out, type.node, type.scope);
        } else if (node.kind == NODE_ARRAY) {
            print_format(out, out->job->last == ']' ? "[%2]" : " [%2]", &out->nodes[type.node],
                         type.scope);
        } else if (node.kind != NODE_QUALIFIED) {
            unsigned inner_kind = unqualified_kind(out, inner);
            if (inner_kind == NODE_ARRAY || inner_kind == NODE_FUNCTION)
                job_put(out->job, ')');
        }
        type = inner;
    }
}

static NOINLINE void print_type(struct tree_printer *out, node_id id, template_scope scope)
{
    if (print_type_start(out, id, scope))
        print_type_end(out, id, scope);
}

/* Returns `scope` with the arguments of `name` added, if that is a template. */
static template_scope scope_enter(const struct tree_printer *out, node_id name,
                                  template_scope scope)
{
    while (out->nodes[name].kind == NODE_LOCAL)
        name = out->nodes[name].right;
    return out->nodes[name].kind == NODE_TEMPLATE ? scope << SCOPE_BITS | out->nodes[name].right
                                                  : scope;
}

static NOINLINE void print_encoding(struct tree_printer *out, const struct node *encoding,
                                    template_scope scope)
{
    template_scope inner = scope_enter(out, encoding->left, scope);
    node_id result = out->nodes[encoding->right].left;
    bool has_end = result && print_type_start(out, result, inner);
    if (result && !has_end)
        job_put(out->job, ' ');
    print(out, encoding->left, scope);
    print_signature(out, encoding->right, inner);
    if (has_end)
        print_type_end(out, result, inner);
}

/* The type in "operator T<int>" refers to the arguments that follow it. */
static bool is_conversion(const struct tree_printer *out, node_id name)
{
    if (out->nodes[name].kind == NODE_NESTED)
        name = out->nodes[name].right;
    while (is_phrase_node(&out->nodes[name], PHRASE_ABI_TAG))
        name = out->nodes[name].left;
    return is_phrase_node(&out->nodes[name], PHRASE_CONVERSION);
}

static void print_nested(struct tree_printer *out, const struct node *node, template_scope scope)
{
    if (!job_step(out->job))
        return;
    print(out, node->left, scope);
    job_put_two(out->job, ':', ':');
    print(out, node->right, scope);
}

static void print_template(struct tree_printer *out, const struct node *node, template_scope scope)
{
    if (!job_step(out->job))
        return;
    print(out, node->left,
          is_conversion(out, node->left) ? scope << SCOPE_BITS | node->right : scope);
    if (out->job->last == '<')
        job_put(out->job, ' ');
    job_put(out->job, '<');
    print_list(out, node->right, scope);
    if (out->job->last == '>')
        job_put(out->job, ' ');
    job_put(out->job, '>');
}

static void print_other(struct tree_printer *out, const struct node *node, template_scope scope)
{
    struct demangle_job *job = out->job;
    node_id id = (node_id)(node - out->nodes);
    if (!job_step(job))
        return;
    switch (node->kind) {
    case NODE_NONE:
        break;
    case NODE_NUMBER:
        job_say_number(job, (uint32_t)node->right << 16 | node->left);
        break;
    case NODE_OPERATOR:
        job_say(job, "operator");
        job_say(job, itanium_operators[node->detail].symbol);
        break;
    case NODE_PHRASE:
        print_format(out, itanium_phrases[node->detail], node, scope);
        break;
    case NODE_SPECIAL:
        print_format(out, itanium_specials[node->detail].format, node, scope);
        break;
    case NODE_EXPRESSION:
        print_format(out, itanium_operators[node->detail].format, node, scope);
        break;
    case NODE_LIST:
        print_list(out, id, scope);
        break;
    case NODE_PACK:
        print_list(out, node->left, scope);
        break;
    case NODE_EXPANSION:
        print_expansion(out, node->left, scope);
        break;
    case NODE_LOCAL:
        print_nested(out, node, scope);
        break;
    case NODE_ENCODING:
        print_encoding(out, node, scope);
        break;
    case NODE_LAMBDA:
        print_lambda(out, id, scope);
        break;
    case NODE_LITERAL:
        print_literal(out, node, scope);
        break;
    default:
        if (node->kind == NODE_TEMPLATE_PARAMETER && out->lambda)
            print_lambda_parameter(out, node->left);
        else
            print_type(out, id, scope);
    }
}

void itanium_print(struct demangle_job *job, const char *start, const char *end,
                   const struct node *nodes, node_id root)
{
    struct tree_printer out = {
        .job = job, .mangled = start, .mangled_size = (size_t)(end - start), .nodes = nodes};
    print(&out, root, 0);
}
