#include "profile/places.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_tree.h"

struct place {
    const char *name;
    struct amount amount;
};

static void add_name(struct text *text, const struct call_tree *tree, const struct tree_node *node)
{
    const char *name = tree->functions.items[node->function].name;
    text_add_printable_string(text, name);
}

/* The program's innermost function is often a small helper, so its caller is shown too. Where the
 * program has no function on the stack, the thread's name stands in. Last comes the call that the
 * program made, and not the leaf: from glibc 2.41 on, most calls that wait end in one helper. */
static void describe(struct text *text, const struct call_tree *tree, const struct tree_node *leaf)
{
    const struct tree_node *own = leaf, *called = leaf;
    while (own->depth > 1 && tree->functions.items[own->function].kind != CODE_PROGRAM) {
        called = own;
        own = &tree->nodes.items[own->parent];
    }
    if (own->depth <= 1 || tree->functions.items[leaf->function].kind == CODE_LABEL)
        called = leaf;
    text_truncate(text, 0);
    const struct tree_node *caller = &tree->nodes.items[own->parent];
    if (own->depth > 2 && tree->functions.items[caller->function].kind == CODE_PROGRAM) {
        add_name(text, tree, caller);
        text_add(text, " > ");
    }
    add_name(text, tree, own);
    if (own != leaf) {
        text_add(text, " > ");
        add_name(text, tree, called);
    }
}

static int compare_places(const void *first, const void *second)
{
    const struct place *a = first, *b = second;
    return COMPARE(b->amount.weight, a->amount.weight) ?: strcmp(a->name, b->name);
}

static void print_place(const struct profile *profile, const struct place *place, FILE *stream)
{
    struct share share = profile_share(profile, place->amount);
    fprintf(stream, "  %10s  %5.1f%%", duration_text(place->amount.weight).text, 100 * share.value);
    if (place->amount.estimated && !profile->uncounted)
        fprintf(stream, " ± %4.1f  %s\n", 100 * share_margin(share), place->name);
    else
        fprintf(stream, "%9s%s\n", "", place->name);
}

void places_print(const struct profile *profile, size_t limit, FILE *stream)
{
    struct call_tree tree = call_tree_of(profile);
    struct intern names = {0};
    struct text name = {0};
    VECTOR(struct place) places = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        describe(&name, &tree, &tree.nodes.items[tree.row_nodes.items[row]]);
        uint32_t id = intern_add_string(&names, text_string(&name));
        struct place *place = vector_at(&places, id);
        place->name = intern_get(&names, id);
        amount_add(&place->amount, profile->rows.items[row].amount);
    }
    vector_sort(&places, compare_places);
    fprintf(stream, "        time   share ±  95%%  where\n");
    struct place others = {.name = "elsewhere"};
    for (size_t i = 0; i < places.count; i++) {
        if (i < limit)
            print_place(profile, &places.items[i], stream);
        else
            amount_add(&others.amount, places.items[i].amount);
    }
    if (others.amount.weight)
        print_place(profile, &others, stream);
    vector_free(&places);
    text_free(&name);
    intern_free(&names);
    call_tree_free(&tree);
}
