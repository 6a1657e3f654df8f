#include "profile/flamegraph/prune.h"

#include <math.h>
#include <string.h>

#include "profile/call_tree.h"
#include "profile/formats/named_frames.h"

enum {
    /* Widths are sorted into classes, 16 to each halving, which is far quicker than a true sort. */
    CLASSES_PER_HALVING = 16,
    CLASSES = 64 * CLASSES_PER_HALVING,
    SLOT_BITS = 20,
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
    while (!stays[node] && row->stack) {
        frame_id frame = stack_table_leaf(table, row->stack);
        size_t calls;
        const struct source_line *lines = stack_table_lines(table, frame, &calls);
        for (; calls && !stays[node]; calls--)
            node = tree->nodes.items[node].parent;
        row->stack = stack_table_caller(table, row->stack);
        if (!calls)
            continue;
        /* Only functions that were inlined into this frame go. Naming a frame moves `lines`. */
        struct source_line *kept =
            memcpy(xcalloc(calls, sizeof *kept), lines, calls * sizeof *kept);
        frame =
            named_frames_add(table, (uint32_t)stack_table_frame(table, frame)->module, kept, calls);
        row->stack = stack_table_push(table, row->stack, frame);
        free(kept);
    }
    if (stays[node]) {
        row->stack = stack_table_push(table, row->stack, stack_table_add_label(table, PRUNED_NAME));
        return node;
    }
    row->thread = stack_table_add_string(table, PRUNED_NAME);
    return 0;
}

struct hashed_stack {
    uint64_t weight, path; /* the second: a hash of its functions' names */
    stack_id thin;         /* the first stack on the way to it that is surely thin, if any */
};

/* A tree of all boxes is slow to build. So each box first adds its weight to a slot that its path
 * picks. Boxes that share a slot only look wider, so one whose slot is thin is surely thin. */
static struct hashed_stack *find_thin_stacks(const struct profile *profile, double thin_weight)
{
    const struct stack_table *table = profile->table;
    uint32_t count = intern_count(&table->stacks);
    struct hashed_stack *stacks = xcalloc(count, sizeof *stacks);
    float *slots = xcalloc((size_t)1 << SLOT_BITS, sizeof *slots);
    vector_each (row, &profile->rows)
        stacks[row->stack].weight += row->amount.weight;
    for (stack_id stack = count - 1; stack > 0; stack--)
        stacks[stack_table_caller(table, stack)].weight += stacks[stack].weight;
    for (stack_id stack = 1; stack < count; stack++) {
        size_t calls;
        const struct source_line *lines =
            stack_table_lines(table, stack_table_leaf(table, stack), &calls);
        uint64_t path = stacks[stack_table_caller(table, stack)].path;
        for (size_t i = 0; i < calls; i++) {
            path = ((path ^ path >> 32) + lines[i].function + 1) * UINT64_C(0x9e3779b97f4a7c15);
            slots[path >> (64 - SLOT_BITS)] += (float)stacks[stack].weight;
        }
        stacks[stack].path = path;
    }
    for (stack_id stack = 1; stack < count; stack++) {
        bool thin = slots[stacks[stack].path >> (64 - SLOT_BITS)] < thin_weight;
        stacks[stack].thin = stacks[stack_table_caller(table, stack)].thin
                                 ?: thin ? stack
                                         : EMPTY_STACK;
    }
    free(slots);
    return stacks;
}

/* The same rows, with nothing above a box of under 1 / (2 * boxes_max) of the whole. */
static struct profile *trim(const struct profile *profile, size_t boxes_max)
{
    struct profile *trimmed = profile_new_like(profile);
    struct hashed_stack *stacks =
        find_thin_stacks(profile, (double)profile->total.weight / (2 * (double)boxes_max));
    frame_id smaller = stack_table_add_label(profile->table, PRUNED_NAME);
    vector_each (row, &profile->rows) {
        struct profile_row copy = *row;
        stack_id thin = stacks[row->stack].thin;
        if (thin && thin != row->stack)
            copy.stack = stack_table_push(profile->table, thin, smaller);
        vector_push(&trimmed->rows, copy);
    }
    free(stacks);
    return trimmed;
}

struct profile *profile_prune(const struct profile *profile, size_t boxes_max)
{
    struct profile *pruned = profile_new_like(profile);
    pruned->total = profile->total;
    pruned->squared_weights = profile->squared_weights;
    bool large = intern_count(&profile->table->stacks) > 10 * boxes_max;
    struct profile *trimmed = large ? trim(profile, boxes_max) : NULL;
    profile = trimmed ?: profile;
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
    profile_free(trimmed);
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
