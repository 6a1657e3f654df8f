#include "profile/flamegraph/flame_layout.h"

#include <string.h>

enum {
    ROWS_ALWAYS_KEPT = 40
};
#define THINNEST_DEEP_ROW 0.02

struct placer {
    const struct call_tree *tree;
    struct flame_layout layout;
    uint32_t row_limit;
    VECTOR(uint32_t) drawn; /* nodes, sorted by parent and then by name */
    uint32_t *first_child;  /* by node: an index into `drawn` */
};

static double width_of(const struct call_tree *tree, size_t node)
{
    return (double)tree->nodes.items[node].total.weight / (double)tree->nodes.items[0].total.weight;
}

/* One rare deep stack would otherwise make a tall picture that is nearly all blank. */
static uint32_t rows_worth_drawing(const struct call_tree *tree)
{
    double widths[FLAME_ROWS_MAX] = {0};
    for (size_t node = 0; node < tree->nodes.count; node++)
        if (tree->nodes.items[node].depth < FLAME_ROWS_MAX)
            widths[tree->nodes.items[node].depth] += width_of(tree, node);
    uint32_t rows = ROWS_ALWAYS_KEPT;
    while (rows < FLAME_ROWS_MAX && widths[rows] >= THINNEST_DEEP_ROW)
        rows++;
    return rows;
}

static void choose_nodes(struct placer *placer)
{
    struct flame_layout *layout = &placer->layout;
    placer->drawn.count = layout->too_narrow = layout->too_deep = 0;
    for (size_t node = 1; node < placer->tree->nodes.count; node++) {
        if (!placer->tree->nodes.items[node].total.weight)
            continue; /* it is only on the other side of a comparison */
        if (width_of(placer->tree, node) < layout->narrowest)
            layout->too_narrow++;
        else if (placer->tree->nodes.items[node].depth >= placer->row_limit)
            layout->too_deep++;
        else
            vector_push(&placer->drawn, node);
    }
}

static int compare_nodes(const void *first, const void *second, void *context)
{
    const struct call_tree *tree = context;
    const struct tree_node *a = &tree->nodes.items[*(const uint32_t *)first];
    const struct tree_node *b = &tree->nodes.items[*(const uint32_t *)second];
    return COMPARE(a->parent, b->parent)
               ?: strcmp(tree->functions.items[a->function].name,
                         tree->functions.items[b->function].name)
               ?: COMPARE(a->function, b->function);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most FLAME_ROWS_MAX deep */
static void place(struct placer *placer, uint32_t node, double left)
{
    const struct tree_node *nodes = placer->tree->nodes.items;
    vector_push(&placer->layout.boxes,
                (struct flame_box){node, left, width_of(placer->tree, node)});
    if (nodes[node].depth >= placer->layout.rows)
        placer->layout.rows = nodes[node].depth + 1;
    for (size_t i = placer->first_child[node];
         i < placer->drawn.count && nodes[placer->drawn.items[i]].parent == node; i++) {
        place(placer, placer->drawn.items[i], left);
        left += width_of(placer->tree, placer->drawn.items[i]);
    }
}

struct flame_layout flame_layout_of(const struct call_tree *tree, double narrowest)
{
    struct placer placer = {.tree = tree, .layout.narrowest = narrowest};
    if (!tree->nodes.items[0].total.weight)
        return placer.layout;
    placer.row_limit = rows_worth_drawing(tree);
    for (choose_nodes(&placer); placer.drawn.count >= FLAME_BOXES_MAX; choose_nodes(&placer))
        placer.layout.narrowest *= 1.25;
    if (placer.drawn.count)
        qsort_r(placer.drawn.items, placer.drawn.count, sizeof(uint32_t), compare_nodes,
                (void *)tree);
    placer.first_child = xcalloc(tree->nodes.count, sizeof(uint32_t));
    for (size_t i = placer.drawn.count; i--;)
        placer.first_child[tree->nodes.items[placer.drawn.items[i]].parent] = i;
    place(&placer, 0, 0);
    free(placer.first_child);
    vector_free(&placer.drawn);
    return placer.layout;
}
