#include "profile/compare/compare.h"

#include <math.h>
#include <string.h>

#include "profile/compare/interval.h"
#include "profile/compare/words.h"

static uint32_t **add_side(struct compare_tree *tree, const struct compared_side *side)
{
    uint32_t **row_boxes = (uint32_t **)xcalloc(side->runs.count, sizeof *row_boxes);
    for (size_t i = 0; i < side->runs.count; i++)
        row_boxes[i] = compare_tree_add(tree, side->runs.items[i].profile);
    return row_boxes;
}

static void measure(const struct comparison_plan *plan, struct compare_tree *tree,
                    struct spread spreads[2])
{
    const struct compared_side *sides[] = {&plan->before, &plan->after};
    uint32_t **row_boxes[2];
    for (size_t i = 0; i < 2; i++)
        row_boxes[i] = add_side(tree, sides[i]);
    for (size_t i = 0; i < 2; i++) {
        /* Two runs go through the same phases, so those are not chance. Two selections need not. */
        spreads[i] = spread_of(sides[i], tree, row_boxes[i], !plan->same_runs);
        for (size_t run = 0; run < sides[i]->runs.count; run++)
            free(row_boxes[i][run]);
        free((void *)row_boxes[i]);
    }
}

static bool alike(const struct family *family, size_t a, size_t b)
{
    return family->before->values[a] == family->before->values[b] &&
           family->after->values[a] == family->after->values[b];
}

static bool occurs(const struct family *family, size_t quantity)
{
    return family->before->values[quantity] > 0 || family->after->values[quantity] > 0;
}

/* A function that calls nothing, or only calls, has one share to test and not two. */
static size_t count_function_tests(const struct family *family, const struct compare_tree *tree)
{
    size_t tests = 1; /* the total */
    for (size_t i = 1; i < tree->names.count; i++) {
        size_t self = quantity_of_self(tree, i);
        tests += 1 + (occurs(family, self) && !alike(family, self, quantity_of_total(tree, i)));
    }
    return tests;
}

static double size_of(struct change change)
{
    return fabs(change.after - change.before);
}

/* Where the time is spent comes before the callers that only inherit the change. */
static int compare_functions(const void *first, const void *second)
{
    const struct function_change *a = first, *b = second;
    int order = COMPARE(b->self.significant, a->self.significant);
    if (!order && !a->self.significant)
        order = COMPARE(b->total.significant, a->total.significant);
    if (!order && (a->self.significant || !a->total.significant))
        order = COMPARE(size_of(b->self), size_of(a->self));
    return order ?: COMPARE(size_of(b->total), size_of(a->total)) ?: strcmp(a->name, b->name);
}

static void test_functions(struct difference *difference, struct family *family,
                           const struct compare_tree *tree)
{
    for (size_t i = 1; i < tree->names.count; i++) {
        struct function_change function = {tree->names.items[i],
                                           family_change(family, quantity_of_self(tree, i)),
                                           family_change(family, quantity_of_total(tree, i))};
        difference->different |= function.self.significant || function.total.significant;
        vector_push(&difference->functions, function);
    }
    vector_sort(&difference->functions, compare_functions);
}

/* Nothing within one run shows how much the next run's total would differ: a machine's speed
 * drifts, and every function feels that alike. */
static void test_total(struct difference *difference, struct family *family, bool same_runs)
{
    struct change total = family_change(family, QUANTITY_TOTAL);
    bool has_runs = family->before->source == SPREAD_RUNS || family->after->source == SPREAD_RUNS;
    if (!has_runs && !same_runs) {
        difference->total_stands_out = total.significant;
        total = (struct change){total.before, total.after, .low = NAN, .high = NAN};
    }
    difference->total = total;
    difference->total_known = !isnan(total.after - total.before);
    difference->different |= total.significant;
}

/* No box is marked unless the verdict is `different`, so the picture never contradicts it. */
static void test_boxes(struct difference *difference, struct family *family,
                       const struct compare_tree *tree)
{
    family->tests = 1;
    for (size_t i = 1; i < tree->boxes.count; i++) {
        size_t parent = tree->boxes.items[i].parent;
        family->tests += !parent || !alike(family, i, parent);
    }
    double none = difference->judged ? 0 : NAN;
    vector_push(&difference->boxes, (struct box_change){"all", 0, {1, 1, none, none, false}});
    for (size_t i = 1; i < tree->boxes.count; i++) {
        const struct compare_box *box = &tree->boxes.items[i];
        struct change share = family_change(family, i);
        share.significant &= difference->different;
        vector_push(&difference->boxes,
                    (struct box_change){tree->names.items[box->function], box->parent, share});
    }
}

static double allowance_for(const struct comparison_plan *plan, const struct spread spreads[2])
{
    bool has_runs = spreads[0].source == SPREAD_RUNS || spreads[1].source == SPREAD_RUNS;
    bool has_slices = spreads[0].source == SPREAD_SLICES && spreads[1].source == SPREAD_SLICES;
    if (has_runs || (plan->same_runs && has_slices))
        return 1;
    return plan->allowance > 0 ? plan->allowance : COMPARE_ALLOWANCE;
}

static struct evidence evidence_of(const struct compared_side *side, const struct spread *spread)
{
    struct evidence evidence = {spread->source, side->runs.count, spread->parts, .counted = true};
    vector_each (run, &side->runs) {
        evidence.samples += run->profile->total.samples;
        evidence.counted &= !run->profile->uncounted;
    }
    return evidence;
}

struct difference *compare(const struct comparison_plan *plan)
{
    struct compare_tree tree = {0};
    struct spread spreads[2];
    measure(plan, &tree, spreads);

    struct family functions = {&spreads[0], &spreads[1], .allowance = allowance_for(plan, spreads)};
    struct family boxes = functions;
    functions.tests = count_function_tests(&functions, &tree);
    struct difference *difference = xmalloc(sizeof *difference);
    *difference = (struct difference){.before_name = plan->before.name,
                                      .after_name = plan->after.name,
                                      .judged = family_can_judge(&functions),
                                      .total_unit = plan->total_unit,
                                      .before = evidence_of(&plan->before, &spreads[0]),
                                      .after = evidence_of(&plan->after, &spreads[1]),
                                      .tests = functions.tests,
                                      .allowance = functions.allowance};
    test_functions(difference, &functions, &tree);
    test_total(difference, &functions, plan->same_runs);
    test_boxes(difference, &boxes, &tree);
    compare_add_words(difference, plan);

    comparison_family_free(&functions);
    comparison_family_free(&boxes);
    spread_free(&spreads[0]);
    spread_free(&spreads[1]);
    compare_tree_free(&tree);
    return difference;
}

void difference_free(struct difference *difference)
{
    if (!difference)
        return;
    free(difference->headline);
    vector_free(&difference->functions);
    vector_free(&difference->boxes);
    notes_free(&difference->notes);
    free(difference);
}
