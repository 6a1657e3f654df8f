#include "report/grouped.h"

static stack_id push_stack(struct stack_table *table, stack_id root, stack_id stack)
{
    VECTOR(frame_id) frames = {0};
    for (; stack != EMPTY_STACK; stack = stack_table_caller(table, stack))
        vector_push(&frames, stack_table_leaf(table, stack));
    while (frames.count)
        root = stack_table_push(table, root, frames.items[--frames.count]);
    vector_free(&frames);
    return root;
}

static struct profile_row put_under(struct stack_table *table, struct profile_row row,
                                    const char *name, enum group_place place)
{
    if (place == GROUP_AS_LABEL)
        return row;
    const char *root_name = name;
    if (place == GROUP_ABOVE_THREAD) {
        root_name = stack_table_string(table, row.thread);
        row.thread = stack_table_add_string(table, name);
    }
    if (*root_name) {
        stack_id root =
            stack_table_push(table, EMPTY_STACK, stack_table_add_label(table, root_name));
        row.stack = push_stack(table, root, row.stack);
    }
    return row;
}

static void add_group(struct profile *sum, const struct query *query, const struct group *group,
                      enum group_place place)
{
    const struct profile *part = group->profile;
    char *name = group_name(query, group);
    uint32_t *rows = xcalloc(part->rows.count + 1, sizeof *rows);
    for (size_t i = 0; i < part->rows.count; i++) {
        struct profile_row row = put_under(sum->table, part->rows.items[i], name, place);
        for (size_t key = 0; key < query->by.count; key++)
            if (group->values[key])
                row.labels =
                    labels_with(sum->table, row.labels, query->by.items[key], group->values[key]);
        rows[i] = profile_add_amount(sum, row, 0, 0);
    }
    uint64_t width_ns = slices_width_ns(&part->slices);
    vector_each (cell, &part->slices.cells) {
        struct slice_cell moved = {
            .row = rows[cell->row], .samples = cell->samples, .weight = cell->weight};
        slices_spread(&sum->slices, cell->slice * width_ns, cell->slice * width_ns, moved);
    }
    free(rows);
    free(name);
}

struct profile *grouped_profile(const struct result *result, enum group_place place)
{
    const struct profile *whole = result->selected->profile;
    struct profile *sum = profile_new_like(whole);
    sum->keeps_time = false; /* the groups' slices are copied, and not made anew */
    sum->slices.doublings = whole->slices.doublings;
    vector_each (group, &result->selected->groups)
        add_group(sum, result->query, group, place);
    sum->keeps_time = whole->keeps_time && sum->slices.cells.count;
    sum->squared_weights = whole->squared_weights;
    return sum;
}
