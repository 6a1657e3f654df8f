#include "annotate/autofdo/tree.h"

#include <inttypes.h>
#include <string.h>

/* Clang packs several numbers into a discriminator: the block within the line, then how many
 * iterations of a loop the optimiser made into one. Each takes 1 bit if it is zero, and otherwise 7
 * or 14. */
static uint32_t take_component(uint32_t *bits)
{
    uint32_t all = *bits, low = (all >> 1) & 0x1f, high = (all >> 7) & 0x7f;
    bool is_zero = all & 1, is_long = all & 0x40;
    *bits >>= is_zero ? 1 : is_long ? 14 : 7;
    return is_zero ? 0 : is_long ? high << 5 | low : low;
}

static struct afdo_node *child_of(struct afdo_node *parent, const char *name, uint32_t offset,
                                  uint32_t discriminator)
{
    vector_each (child, &parent->children)
        if (child->offset == offset && child->discriminator == discriminator &&
            strcmp(child->name ?: "", name ?: "") == 0)
            return child;
    vector_push(&parent->children, (struct afdo_node){.name = name ? xstrdup(name) : NULL,
                                                      .offset = offset,
                                                      .discriminator = discriminator});
    return &parent->children.items[parent->children.count - 1];
}

/* In the format, white space nests and separates, and a digit begins a count. */
static bool can_be_written(const char *name)
{
    return name && *name && !strchr("0123456789#![", *name) && !strpbrk(name, " \t\r\n");
}

static void raise_count(struct afdo_node *node, uint64_t count)
{
    if (count > node->count)
        node->count = count;
}

bool afdo_tree_add(struct afdo_node *root, const struct source_origins *origins, uint64_t count,
                   bool is_entry)
{
    const struct source_origin *all = origins->all.items;
    size_t depth = origins->all.count;
    for (size_t i = 0; i < depth; i++)
        if (!can_be_written(all[i].linkage_name) || !all[i].first_line)
            return false;
    if (!depth || !all[depth - 1].line)
        return false;
    struct afdo_node *node = child_of(root, all[0].linkage_name, 0, 0);
    raise_count(node, is_entry ? count : 0);
    uint32_t bits = 0;
    for (size_t i = 0; i < depth; i++) {
        bits = origins->by_clang ? all[i].discriminator : 0;
        node = child_of(node, i + 1 < depth ? all[i + 1].linkage_name : NULL,
                        (all[i].line - all[i].first_line) & 0xffff, take_component(&bits));
    }
    /* The largest, not the sum: a line does not run more often for having more instructions. */
    raise_count(node, count * (take_component(&bits) ?: 1));
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as calls were inlined */
static uint64_t total_of(const struct afdo_node *node)
{
    uint64_t total = node->name ? 0 : node->count;
    vector_each (child, &node->children)
        total += total_of(child);
    return total;
}

/* Lines come before inlined calls. */
static int compare_nodes(const void *first, const void *second)
{
    const struct afdo_node *a = first, *b = second;
    return COMPARE(a->name != NULL, b->name != NULL)     ?: COMPARE(a->offset, b->offset)
           ?: COMPARE(a->discriminator, b->discriminator) ?: strcmp(a->name ?: "", b->name ?: "");
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
static void write_body(struct afdo_node *function, int depth, FILE *stream)
{
    vector_sort(&function->children, compare_nodes);
    vector_each (child, &function->children) {
        fprintf(stream, "%*s%" PRIu32, depth, "", child->offset);
        if (child->discriminator)
            fprintf(stream, ".%" PRIu32, child->discriminator);
        fprintf(stream, ": %s%s%" PRIu64 "\n", child->name ?: "", child->name ? ":" : "",
                total_of(child));
        write_body(child, depth + 1, stream);
    }
}

void afdo_tree_write(struct afdo_node *root, FILE *stream)
{
    vector_each (function, &root->children) {
        fprintf(stream, "%s:%" PRIu64 ":%" PRIu64 "\n", function->name, total_of(function),
                function->count);
        write_body(function, 1, stream);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
void afdo_tree_free(struct afdo_node *node)
{
    vector_each (child, &node->children)
        afdo_tree_free(child);
    vector_free(&node->children);
    free(node->name);
}
