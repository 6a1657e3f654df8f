/* The stacks of all compared runs as one tree of names, and the quantities that are read off it. */
#pragma once

#include "profile/profile.h"

struct compare_box {
    uint32_t parent, function;
    bool outermost; /* no caller is the same function, so recursion counts once */
};

/* All zeroes is empty. Box 0 and function 0 are the root. */
struct compare_tree {
    struct intern function_keys, box_keys;
    VECTOR(const char *) names; /* by function */
    VECTOR(struct compare_box) boxes;
};

/* Returns the box in which each of the profile's rows ends. The caller frees that. */
uint32_t *compare_tree_add(struct compare_tree *tree, const struct profile *profile);
void compare_tree_free(struct compare_tree *tree);

/* Quantities are numbered: first the boxes, then the self and the total of each function. */
static inline size_t quantity_of_self(const struct compare_tree *tree, size_t function)
{
    return tree->boxes.count + 2 * function;
}

static inline size_t quantity_of_total(const struct compare_tree *tree, size_t function)
{
    return quantity_of_self(tree, function) + 1;
}

static inline size_t quantity_count(const struct compare_tree *tree)
{
    return quantity_of_self(tree, tree->names.count);
}

/* Given the weight that ends in each box, and zeroes after those, works out every quantity's. */
void compare_tree_sum(const struct compare_tree *tree, double *weights);
