/* Builds and visits the tree of calls. No function here recurses, since a stack may be thousands of
 * calls deep. */
#include "cli/report/tree.h"
#include "cli/report/progress.h"

#include <stdlib.h>
#include <string.h>

static struct node *child_node(struct tree_builder *builder, struct node *parent,
                               const struct function *function, bool is_inlined)
{
    struct profile *profile = builder->namer->profile;
    const uint64_t key = key_of_pair(parent->id, function->id);
    struct node *node = map_get(&builder->children, key);
    if (node)
        return node;
    node = profile_allocate(profile, sizeof *node);
    APPEND(profile, builder->nodes) = node;
    *node = (struct node){.function = function,
                          .parent = parent,
                          .id = (uint32_t)builder->nodes.count,
                          .depth = parent->depth + 1,
                          .is_inlined = is_inlined};
    profile_put(profile, &builder->children, key, node);
    return node;
}

static bool is_c_library(const struct module *module)
{
    return module && (strncmp(module->name, "libc.so", strlen("libc.so")) == 0 ||
                      strncmp(module->name, "ld-musl", strlen("ld-musl")) == 0);
}

/* Where files are stripped, the functions that start a program or a thread are known by their
 * place: they call the C library from the outermost frame, or are its own at that end. */
static void notice_start_up(const struct frame *frame)
{
    struct function *function = frame->location->lines[0].function;
    struct function *caller = frame->caller ? frame->caller->location->lines[0].function : NULL;
    if (caller && !caller->is_named && frame->depth == 2 && function->is_start_up)
        caller->is_start_up = true;
    if (!function->is_named && is_c_library(frame->module) && frame->depth <= 3 &&
        (!caller || caller->is_start_up))
        function->is_start_up = true;
}

static void name_frame(struct namer *namer, struct frame *frame)
{
    /* No writer makes a circle or so long a chain, but a damaged log may. */
    const struct frame *caller = frame->caller;
    if (caller && (caller->depth == 0 || caller->depth >= UNSPOOL_TRACE_FRAMES_MAX))
        caller = frame->caller = NULL;
    frame->depth = (uint16_t)(caller ? caller->depth + 1 : 1);
    frame->lacks_frames = !frame->is_defined || (caller && caller->lacks_frames);
    if (caller && caller->trust > frame->trust)
        frame->trust = caller->trust;
    /* Plumbing is left out among the callers. As the innermost frame it is where the time went. */
    if (caller && caller->is_plumbing)
        frame->caller = caller->caller;
    frame->location = namer_locate(namer, frame);
    notice_start_up(frame);
}

static void name_chain(struct tree_builder *builder, struct frame *frame)
{
    for (; frame && !frame->is_visited; frame = frame->caller) {
        frame->is_visited = true;
        APPEND(builder->namer->profile, builder->pending) = frame;
    }
    while (builder->pending.count > 0)
        name_frame(builder->namer, builder->pending.items[--builder->pending.count]);
}

struct node *tree_place(struct tree_builder *builder, struct node *root, struct frame *frame)
{
    struct profile *profile = builder->namer->profile;
    struct node *node = NULL;
    name_chain(builder, frame);
    for (; frame && !(node = map_get(&builder->frame_nodes, key_of_pair(root->id, frame->id)));
         frame = frame->caller)
        APPEND(profile, builder->pending) = frame;
    for (node = node ? node : root; builder->pending.count > 0;) {
        frame = builder->pending.items[--builder->pending.count];
        const struct location *location = frame->location;
        for (uint32_t i = location->count; i-- > 0;)
            node = child_node(builder, node, location->lines[i].function, i + 1 < location->count);
        profile_put(profile, &builder->frame_nodes, key_of_pair(root->id, frame->id), node);
    }
    return node;
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    int order = a->function == b->function ? 0 : strcmp(a->function->name, b->function->name);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

/* Sums the totals, and links the nodes under their parents. */
static void link_nodes(struct node **nodes, size_t count)
{
    /* A child always comes after its parent. */
    for (size_t i = count; i-- > 0;) {
        nodes[i]->total += nodes[i]->self;
        nodes[i]->parent->total += nodes[i]->total;
    }
    if (count > 0)
        qsort(nodes, count, sizeof(struct node *), compare_nodes);
    while (count-- > 0) {
        nodes[count]->next_sibling = nodes[count]->parent->first_child;
        nodes[count]->parent->first_child = nodes[count];
    }
}

static void add_trust(struct profile *profile, const struct stack *stack)
{
    const struct frame *frame = stack->frame;
    const bool has_no_stack = !frame->module && (frame->offset == UNSPOOL_FRAME_NOT_SAMPLED ||
                                                 frame->offset == UNSPOOL_FRAME_KERNEL);
    if (has_no_stack)
        return;
    const uint64_t cut = frame->lacks_frames ? stack->weight : stack->cut_weight;
    profile->trust_weights[TRUST_CUT] += cut;
    profile->trust_weights[frame->trust] += stack->weight - cut;
    profile->lost_weight += frame->lacks_frames ? stack->weight : 0;
}

void profile_build_tree(struct namer *namer)
{
    struct profile *profile = namer->profile;
    struct tree_builder builder = {.namer = namer};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct stack *stack = profile->stacks.items[i];
        struct node *root = &profile->root;
        if (stack->thread->program[0])
            root = child_node(&builder, root, namer_program(namer, stack->thread->program), false);
        tree_place(&builder, root, stack->frame)->self += stack->weight;
        add_trust(profile, stack);
        progress_show("naming", i, profile->stacks.count);
    }
    link_nodes(builder.nodes.items, builder.nodes.count);
}

void profile_visit(const struct profile *profile, const struct tree_visitor *visitor)
{
    for (const struct node *node = profile->root.first_child; node;) {
        if (visitor->enter(visitor->data, node) && node->first_child) {
            node = node->first_child;
            continue;
        }
        for (; node->parent; node = node->parent) {
            if (visitor->leave)
                visitor->leave(visitor->data, node);
            if (node->next_sibling)
                break;
        }
        node = node->next_sibling;
    }
}
