#include "profile/prune.h"

#include <math.h>

#include "profile/call_tree.h"

enum {
    /* Widths are sorted into classes, 16 to each halving, which is far quicker than a true sort. */
    CLASSES_PER_HALVING = 16,
    CLASSES = 64 * CLASSES_PER_HALVING,
};

static size_t class_of(double share)
{
    return share > 0 ? (size_t)fmin(CLASSES - 1, fmax(0, -log2(share) * CLASSES_PER_HALVING))
                     : CLASSES - 1;
}

/* No box is wider than its parent, so those that stay still form a tree. */
static size_t first_class_to_go(const size_t counts[CLASSES], size_t boxes_max)
{
    size_t class = 0;
    for (size_t kept = 0; class < CLASSES && kept + counts[class] <= boxes_max; class ++)
        kept += counts[class];
    return class;
}

static bool *nodes_that_stay(const struct call_tree *tree, size_t boxes_max)
{
    size_t counts[CLASSES] = {0};
    double whole = fmax(1, (double)tree->nodes.items[0].total.weight);
    vector_each (node, &tree->nodes)
        counts[class_of((double)node->total.weight / whole)]++;
    size_t limit = first_class_to_go(counts, boxes_max);
    bool *stays = xcalloc(tree->nodes.count, sizeof *stays);
    for (size_t i = 0; i < tree->nodes.count; i++)
        stays[i] = !i || class_of((double)tree->nodes.items[i].total.weight / whole) < limit;
    return stays;
}

/* Shortens the row until it ends in a node that stays, and returns that. */
static uint32_t cut_row(struct profile_row *row, uint32_t node, const struct call_tree *tree,
                        const bool *stays, struct stack_table *table)
{
    if (stays[node])
        return node;
    for (; !stays[node] && row->stack; row->stack = stack_table_caller(table, row->stack)) {
        size_t calls;
        stack_table_lines(table, stack_table_leaf(table, row->stack), &calls);
        while (calls--)
            node = tree->nodes.items[node].parent;
    }
    if (stays[node]) {
        row->stack = stack_table_push(table, row->stack, stack_table_add_label(table, PRUNED_NAME));
        return node;
    }
    row->thread = stack_table_add_string(table, PRUNED_NAME);
    return 0;
}

struct profile *profile_prune(const struct profile *profile, size_t boxes_max)
{
    struct profile *pruned = profile_new_like(profile);
    struct call_tree tree = call_tree_of(profile);
    bool *stays = nodes_that_stay(&tree, boxes_max);
    /* Rows that end in one box differ only in their addresses, so the first stands for all. */
    struct intern ends = {0};
    pruned->keeps_time = false;
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct profile_row row = profile->rows.items[i];
        uint32_t node = tree.row_nodes.items[i];
        uint32_t end[] = {cut_row(&row, node, &tree, stays, profile->table), stays[node]};
        uint32_t id = intern_add(&ends, end, sizeof end);
        struct profile_row *first = vector_at(&pruned->rows, id);
        if (!first->stack && !first->thread)
            *first = (struct profile_row){.thread = row.thread, .stack = row.stack};
        amount_add(&first->amount, row.amount);
    }
    pruned->total = profile->total;
    pruned->squared_weights = profile->squared_weights;
    intern_free(&ends);
    free(stays);
    call_tree_free(&tree);
    return pruned;
}

static size_t class_of_box(const struct box_change *box)
{
    return class_of(fmax(box->share.before, box->share.after));
}

void difference_prune(struct difference *difference, size_t boxes_max)
{
    size_t counts[CLASSES] = {0}, kept = 1;
    struct box_change *boxes = difference->boxes.items;
    for (size_t i = 0; i < difference->boxes.count; i++)
        counts[class_of_box(&boxes[i])]++;
    size_t limit = first_class_to_go(counts, boxes_max);
    uint32_t *moved_to = xcalloc(difference->boxes.count, sizeof *moved_to);
    for (size_t i = 1; i < difference->boxes.count; i++) {
        struct box_change box = boxes[i];
        if (class_of_box(&box) >= limit || (box.parent && !moved_to[box.parent]))
            continue;
        box.parent = moved_to[box.parent];
        moved_to[i] = (uint32_t)kept;
        boxes[kept++] = box;
    }
    difference->boxes.count = kept;
    free(moved_to);
}
