/* Merges the frames of a profile into a tree of functions, inlined ones included. */
#include "cli/report/namer.h"

#include <stdlib.h>
#include <string.h>

struct builder {
    struct profile *profile;
    struct namer *namer;
    struct table children;   /* From a node and a function to a node. */
    ARRAY(uint32_t) pending; /* Frames that wait for their callers, innermost first. */
};

static uint32_t child_node(struct builder *builder, uint32_t parent, uint32_t function,
                           bool is_inlined)
{
    struct profile *profile = builder->profile;
    uint32_t *index = table_slot(&builder->children, parent, function);
    if (!*index) {
        struct node node = {.function = function,
                            .parent = parent,
                            .depth = profile->nodes.items[parent].depth + 1,
                            .is_inlined = is_inlined};
        *index = profile->nodes.count;
        *array_add(&profile->nodes) = node;
    }
    return *index;
}

static void place_frame(struct builder *builder, struct frame *frame)
{
    struct profile *profile = builder->profile;
    /* No writer makes a circle or so long a chain, but a damaged log may. */
    const struct frame *caller = &profile->frames.items[frame->caller];
    if (caller->depth == 0 || caller->depth >= UNSPOOL_TRACE_FRAMES_MAX) {
        frame->caller = 0;
        caller = &profile->frames.items[0];
    }
    frame->depth = (uint16_t)(caller->depth + 1);
    frame->lacks_frames = caller->lacks_frames || !frame->is_defined;
    frame->location = namer_locate(builder->namer, frame);

    const struct location *location = &profile->locations.items[frame->location];
    const struct line *lines = &profile->lines.items[location->first_line];
    frame->node = caller->node;
    for (uint32_t i = location->count; i-- > 0;)
        frame->node = child_node(builder, frame->node, lines[i].function, i + 1 < location->count);
    profile->nodes.items[frame->node].self += frame->weight;
    profile->lost_weight += frame->lacks_frames ? frame->weight : 0;
}

static void place_chain(struct builder *builder, uint32_t index)
{
    struct frame *frames = builder->profile->frames.items;
    for (; !frames[index].is_visited; index = frames[index].caller) {
        frames[index].is_visited = true;
        *array_add(&builder->pending) = index;
    }
    while (builder->pending.count > 0)
        place_frame(builder, &frames[builder->pending.items[--builder->pending.count]]);
}

struct named_node {
    const char *name;
    uint32_t index;
};

static int compare_names(const void *left, const void *right)
{
    const struct named_node *a = left, *b = right;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Sums the totals, and links the nodes that have samples under their parents. */
static void link_nodes(struct profile *profile)
{
    struct node *nodes = profile->nodes.items;
    struct named_node *order = must_have(calloc(profile->nodes.count, sizeof *order));
    size_t count = 0;
    /* A child always comes after its parent. */
    for (uint32_t i = profile->nodes.count; i-- > 1;) {
        nodes[i].total += nodes[i].self;
        nodes[nodes[i].parent].total += nodes[i].total;
        uint32_t name = node_function(profile, &nodes[i])->name;
        if (nodes[i].total > 0)
            order[count++] = (struct named_node){profile_string(profile, name), i};
    }
    qsort(order, count, sizeof *order, compare_names);
    while (count-- > 0) {
        struct node *node = &nodes[order[count].index];
        node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = order[count].index;
    }
    free(order);
}

void profile_build_tree(struct profile *profile, struct namer *namer)
{
    struct builder builder = {.profile = profile, .namer = namer};
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        place_chain(&builder, i);
        progress_show("naming", i, profile->frames.count);
    }
    table_free(&builder.children);
    free(builder.pending.items);
    link_nodes(profile);
}

void profile_visit(const struct profile *profile, const struct tree_visitor *visitor)
{
    const struct node *nodes = profile->nodes.items;
    for (uint32_t index = nodes[0].first_child; index != 0;) {
        if (visitor->enter(visitor->data, &nodes[index]) && nodes[index].first_child) {
            index = nodes[index].first_child;
            continue;
        }
        for (; index != 0; index = nodes[index].parent) {
            if (visitor->leave)
                visitor->leave(visitor->data, &nodes[index]);
            if (nodes[index].next_sibling)
                break;
        }
        index = nodes[index].next_sibling;
    }
}
