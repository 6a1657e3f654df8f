#include "profile/compare/tree.h"

#include "profile/call_tree.h"

static uint32_t add_function(struct compare_tree *tree, const char *name)
{
    uint32_t id = intern_add_string(&tree->function_keys, name);
    if (id == tree->names.count)
        vector_push(&tree->names, name);
    return id;
}

static uint32_t add_box(struct compare_tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t key[] = {parent, function};
    uint32_t id = intern_add(&tree->box_keys, key, sizeof key);
    if (id < tree->boxes.count)
        return id;
    uint32_t caller = parent;
    while (caller && tree->boxes.items[caller].function != function)
        caller = tree->boxes.items[caller].parent;
    vector_push(&tree->boxes, (struct compare_box){parent, function, .outermost = !caller});
    return id;
}

uint32_t *compare_tree_add(struct compare_tree *tree, const struct profile *profile)
{
    add_box(tree, 0, add_function(tree, "")); /* call_tree_of gives no function that name */
    struct call_tree calls = call_tree_of(profile);
    uint32_t *node_boxes = xcalloc(calls.nodes.count, sizeof *node_boxes);
    for (size_t i = 1; i < calls.nodes.count; i++) {
        const struct tree_node *node = &calls.nodes.items[i];
        const struct tree_function *function = &calls.functions.items[node->function];
        if (function->kind != CODE_THREAD)
            node_boxes[i] =
                add_box(tree, node_boxes[node->parent], add_function(tree, function->name));
    }
    uint32_t *row_boxes = xcalloc(profile->rows.count + 1, sizeof *row_boxes);
    for (size_t i = 0; i < profile->rows.count; i++) {
        /* A row without a stack, such as a folded line of one name, goes by its thread. */
        uint32_t node = calls.row_nodes.items[i];
        const char *name = calls.functions.items[calls.nodes.items[node].function].name;
        row_boxes[i] = node_boxes[node] ?: add_box(tree, 0, add_function(tree, name));
    }
    free(node_boxes);
    call_tree_free(&calls);
    return row_boxes;
}

void compare_tree_sum(const struct compare_tree *tree, double *weights)
{
    const struct compare_box *boxes = tree->boxes.items;
    for (size_t i = 1; i < tree->boxes.count; i++)
        weights[quantity_of_self(tree, boxes[i].function)] += weights[i];
    for (size_t i = tree->boxes.count - 1; i > 0; i--) {
        weights[boxes[i].parent] += weights[i];
        if (boxes[i].outermost)
            weights[quantity_of_total(tree, boxes[i].function)] += weights[i];
    }
}

void compare_tree_free(struct compare_tree *tree)
{
    intern_free(&tree->function_keys);
    intern_free(&tree->box_keys);
    vector_free(&tree->names);
    vector_free(&tree->boxes);
}
