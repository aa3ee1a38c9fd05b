/* Merges the frames of a profile into trees of functions, inlined ones included. */
#ifndef UNSPOOL_CLI_REPORT_TREE_H
#define UNSPOOL_CLI_REPORT_TREE_H

#include "cli/report/namer.h"

/* Set `namer` and zero the rest. */
struct tree_builder {
    struct namer *namer;
    struct map children;    /* By the IDs of a node and a function. */
    struct map frame_nodes; /* By the IDs of a root and a frame. */
    VECTOR_OF(struct node *) nodes;
    VECTOR_OF(struct frame *) pending; /* Frames that wait for their callers, innermost first. */
};

/* Names a frame and its callers, and returns its node under `root`. */
struct node *tree_place(struct tree_builder *builder, struct node *root, struct frame *frame);

/* Builds the tree of the samples under the profile's `root`, and adds up how far they are trusted.
 */
void profile_build_tree(struct namer *namer);

/* Visits that tree in depth-first order, from the root's children. `leave` may be NULL, and `enter`
 * returns false to pass over a node's children. */
struct tree_visitor {
    bool (*enter)(void *data, const struct node *node);
    void (*leave)(void *data, const struct node *node);
    void *data;
};
void profile_visit(const struct profile *profile, const struct tree_visitor *visitor);

#endif
