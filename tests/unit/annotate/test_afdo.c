#include <criterion/criterion.h>

#include "annotate/autofdo/tree.h"

static bool add(struct afdo_node *root, bool by_clang, uint64_t count, struct source_origin outer,
                struct source_origin inner)
{
    struct source_origin both[] = {outer, inner};
    struct source_origins origins = {{both, inner.linkage_name ? 2 : 1, 2}, by_clang};
    return afdo_tree_add(root, &origins, count, outer.line == outer.first_line);
}

static void expect_text(struct afdo_node *root, const char *expected)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    afdo_tree_write(root, stream);
    fclose(stream);
    cr_expect_str_eq(text, expected);
    free(text);
    afdo_tree_free(root);
}

static const struct source_origin NONE;

Test(afdo, a_line_takes_its_largest_count_and_inlined_calls_nest)
{
    struct afdo_node root = {0};
    add(&root, true, 7, (struct source_origin){"f", 10, 12, 2},
        (struct source_origin){"g", 3, 4, 0});
    add(&root, true, 30, (struct source_origin){"f", 10, 13, 0}, NONE);
    add(&root, true, 20, (struct source_origin){"f", 10, 13, 0}, NONE);
    add(&root, true, 5, (struct source_origin){"f", 10, 10, 0}, NONE);
    add(&root, true, 0, (struct source_origin){"f", 10, 9, 0}, NONE);
    expect_text(&root, "f:42:5\n 0: 5\n 3: 30\n 65535: 0\n 2.1: g:7\n  1: 7\n");
}

/* The numbers are those of llvm/Support/Discriminator.h. */
Test(afdo, discriminators_are_unpacked_only_if_they_are_clangs)
{
    struct afdo_node root = {0};
    add(&root, true, 10, (struct source_origin){"f", 1, 2, 3 << 1 | 4 << 8}, NONE); /* 3, 4 times */
    add(&root, true, 10, (struct source_origin){"f", 1, 3, 1 | 8 << 2}, NONE);      /* 0, 8 times */
    add(&root, true, 10, (struct source_origin){"f", 1, 4, 0xc2}, NONE);            /* 33 */
    add(&root, false, 10, (struct source_origin){"f", 1, 5, 0x406}, NONE);
    expect_text(&root, "f:140:0\n 1.3: 40\n 2: 80\n 3.33: 10\n 4: 10\n");
}

Test(afdo, what_clang_could_not_place_is_left_out)
{
    struct afdo_node root = {0};
    cr_expect_not(add(&root, true, 1, (struct source_origin){"f", 1, 0, 0}, NONE));
    cr_expect_not(add(&root, true, 1, (struct source_origin){"f", 0, 2, 0}, NONE));
    cr_expect_not(add(&root, true, 1, (struct source_origin){"two words", 1, 2, 0}, NONE));
    expect_text(&root, "");
}
