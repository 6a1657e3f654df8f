/* A profile as a tree of functions, which is what a flame graph draws.
 *
 * The root is the whole profile, its children are the thread names, and under those, stacks that
 * begin with the same functions share nodes, wherever inside the functions they were. */
#pragma once

#include "profile/profile.h"

enum code_kind {
    CODE_PROGRAM,
    CODE_LIBRARY,
    CODE_KERNEL,
    CODE_JIT,
    CODE_LABEL, /* no code: the root, "[truncated]", "[unknown]" */
    CODE_THREAD,
    CODE_KINDS
};

struct tree_function {
    const char *name, *module; /* the stack table's strings; the module's is its path */
    enum code_kind kind;
};

struct tree_node {
    uint32_t parent; /* lower than the node's own index, but for the root, which is 0 */
    uint32_t function, depth;
    bool inlined; /* into its parent, at every call site that was sampled */
    struct amount total;
};

struct call_tree {
    VECTOR(struct tree_function) functions;
    VECTOR(struct tree_node) nodes;
    VECTOR(uint32_t) row_nodes; /* where each of the profile's rows ends */
};

/* The frames must have been named. */
struct call_tree call_tree_of(const struct profile *profile);
void call_tree_free(struct call_tree *tree);

enum code_kind code_kind_of(const struct stack_table *table, const struct module *module);
/* "program", "library", ...: the class that styles and scripts know a kind by. */
const char *code_kind_name(enum code_kind kind);
