/* The counts of a sample profile: for each function its lines, and the calls inlined into it.
 * All zeroes is an empty tree. See llvm/ProfileData/SampleProfReader.h for the format. */
#pragma once

#include <stdio.h>

#include "stacks/symbols/source_index.h"

/* A function, a call that was inlined into its parent, or a line of its parent. */
struct afdo_node {
    char *name;                     /* NULL for a line, and for the root */
    uint32_t offset, discriminator; /* its place in the parent */
    uint64_t count;                 /* of a line; for a function, of its entry */
    VECTOR(struct afdo_node) children;
};

/* Records that an instruction from there ran `count` times. False if its origin is not known well
 * enough. `is_entry` is for the function's first block. */
bool afdo_tree_add(struct afdo_node *root, const struct source_origins *origins, uint64_t count,
                   bool is_entry);
/* Sorts the tree as it goes. */
void afdo_tree_write(struct afdo_node *root, FILE *stream);
void afdo_tree_free(struct afdo_node *node);
