/* Comparisons, on seeded simulations whose truth is known. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/stats/student.h"
#include "profile/compare/compare.h"

enum {
    FUNCTIONS = 20,
    TRIALS = 400,
    SLICES = 240,
};

/* A program whose first function has half the time, which is where a shift is hardest to see. */
struct world {
    size_t before_runs, after_runs;
    double samples;    /* of a run */
    double dispersion; /* a run's variance, in binomial variances */
    double shift;      /* of the first function's share */
    double growth;     /* of the total */
    double
        memory; /* if not 0, a run has slices, each of which keeps this much of the last's luck */
    bool same_runs, uncounted;
};

struct outcome {
    int different, found, missed_truth, total_changed, share_changed, boxes_changed, judged;
};

static unsigned short seed[3];

static double normal(void)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

static double true_share(int function, double shift)
{
    return function == 0 ? 0.5 + shift
                         : (0.5 - shift) * function / (FUNCTIONS * (FUNCTIONS - 1) / 2.0);
}

static stack_id stack_of(struct stack_table *table, const char *names)
{
    stack_id stack = EMPTY_STACK;
    char *copy = xstrdup(names), *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));)
        stack = stack_table_push(table, stack, stack_table_add_label(table, name));
    free(copy);
    return stack;
}

static void add(struct profile *profile, stack_id stack, double samples, uint64_t time_ns)
{
    uint64_t count = (uint64_t)fmax(0, round(samples));
    if (count)
        profile_add_amount(
            profile,
            (struct profile_row){.stack = stack, .amount = {.samples = count, .weight = count}},
            time_ns, time_ns);
}

/* Independent counts of variance `dispersion` times their mean give shares whose variance is that
 * many times the binomial one. */
static struct profile *simulate(struct stack_table *table, const struct world *world, bool after)
{
    struct profile *profile = profile_new(table);
    profile->keeps_time = world->memory > 0;
    profile->uncounted = world->uncounted;
    int slices = profile->keeps_time ? SLICES : 1;
    for (int function = 0; function < FUNCTIONS; function++) {
        char names[32];
        snprintf(names, sizeof names, "main group%d f%d", function % 4, function);
        stack_id stack = stack_of(table, names);
        double mean = true_share(function, after ? world->shift : 0) * world->samples / slices *
                      (after ? 1 + world->growth : 1);
        double luck = normal();
        for (int slice = 0; slice < slices; slice++) {
            add(profile, stack, mean + luck * sqrt(world->dispersion * mean),
                (uint64_t)slice * SLICE_FIRST_WIDTH_NS);
            luck = world->memory * luck + sqrt(1 - world->memory * world->memory) * normal();
        }
    }
    return profile;
}

static void judge(const struct difference *difference, double shift, struct outcome *outcome)
{
    bool missed = false, share_changed = false, box_changed = false;
    vector_each (function, &difference->functions) {
        share_changed |= function->self.significant || function->total.significant;
        if (function->name[0] != 'f')
            continue;
        int index = (int)strtol(function->name + 1, NULL, 10);
        double truth = true_share(index, shift) - true_share(index, 0);
        missed |= truth < function->self.low || truth > function->self.high;
        outcome->found += index == 0 && function->self.significant;
    }
    vector_each (box, &difference->boxes)
        box_changed |= box->share.significant;
    outcome->judged += difference->judged;
    outcome->different += difference->different;
    outcome->total_changed += difference->total.significant;
    outcome->share_changed += share_changed;
    outcome->boxes_changed += box_changed;
    outcome->missed_truth += missed;
}

static void free_side(struct compared_side *side)
{
    vector_each (run, &side->runs)
        profile_free((struct profile *)run->profile);
    vector_free(&side->runs);
}

static struct outcome try_world(struct world world, int trials)
{
    memcpy(seed, (unsigned short[]){7, 7, 7}, sizeof seed);
    struct stack_table *tables[] = {stack_table_new(), stack_table_new()};
    stack_of(tables[1], "so that the same names have other ids");
    struct outcome outcome = {0};
    while (trials--) {
        struct comparison_plan plan = {.same_runs = world.same_runs};
        for (size_t i = 0; i < world.before_runs; i++)
            vector_push(&plan.before.runs,
                        (struct compared_run){simulate(tables[0], &world, false), 1});
        for (size_t i = 0; i < world.after_runs; i++)
            vector_push(&plan.after.runs,
                        (struct compared_run){simulate(tables[1], &world, true), 1});
        struct difference *difference = compare(&plan);
        judge(difference, world.shift, &outcome);
        difference_free(difference);
        free_side(&plan.before);
        free_side(&plan.after);
    }
    stack_table_free(tables[0]);
    stack_table_free(tables[1]);
    if (getenv("CST_TEST_FIGURES"))
        fprintf(stderr,
                "%zu+%zu runs of %g, dispersion %g, shift %g: %d different, %d found, %d missed\n",
                world.before_runs, world.after_runs, world.samples, world.dispersion, world.shift,
                outcome.different, outcome.found, outcome.missed_truth);
    return outcome;
}

/* A rate of 1%, and three standard errors. */
static int few_of(int trials)
{
    return (int)(0.01 * trials + 3 * sqrt(0.01 * trials));
}

Test(compare, critical_values_match_the_tables)
{
    cr_assert_float_eq(student_critical(0.05, 1), 12.706, 0.001);
    cr_assert_float_eq(student_critical(0.01, 2), 9.925, 0.001);
    cr_assert_float_eq(student_critical(0.01, 5), 4.032, 0.001);
    cr_assert_float_eq(student_critical(0.001, 18), 3.922, 0.001);
    cr_assert_float_eq(student_critical(0.05, 120), 1.980, 0.001);
    cr_assert_float_eq(student_critical(0.01, INFINITY), 2.576, 0.001);
}

Test(compare, ten_runs_a_side_show_five_points)
{
    struct outcome outcome =
        try_world((struct world){10, 10, 1e4, .dispersion = 4, .shift = 0.05}, TRIALS);
    cr_assert_geq(outcome.found, 0.9 * TRIALS);
    cr_assert_leq(outcome.missed_truth, few_of(TRIALS));
}

Test(compare, a_million_independent_samples_show_one_point)
{
    struct outcome outcome =
        try_world((struct world){1, 1, 1e6, .dispersion = 1, .shift = 0.01}, TRIALS);
    cr_assert_geq(outcome.found, 0.9 * TRIALS);
    cr_assert_leq(outcome.missed_truth, few_of(TRIALS));
    outcome = try_world((struct world){10, 10, 1e5, .dispersion = 1, .shift = 0.01}, TRIALS);
    cr_assert_geq(outcome.found, 0.9 * TRIALS);
}

Test(compare, two_points_between_two_short_runs_are_no_evidence)
{
    cr_assert_eq(try_world((struct world){1, 1, 3e4, .dispersion = 0, .shift = 0.02}, 1).different,
                 0);
}

Test(compare, false_alarms_stay_at_one_percent_however_runs_vary)
{
    const struct world worlds[] = {{1, 1, 1e4, .dispersion = 6},  {2, 2, 1e5, .dispersion = 50},
                                   {3, 3, 1e5, .dispersion = 50}, {10, 10, 1e4, .dispersion = 4},
                                   {8, 1, 1e5, .dispersion = 50}, {2, 8, 1e5, .dispersion = 50},
                                   {5, 5, 100, .dispersion = 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(worlds); i++) {
        struct outcome outcome = try_world(worlds[i], TRIALS);
        cr_assert_leq(outcome.different, few_of(TRIALS), "world %zu: %d", i, outcome.different);
        cr_assert_leq(outcome.boxes_changed, outcome.different);
    }
}

/* The luck lasts for some slices, which makes a run's variance 40 times the binomial one. */
Test(compare, slices_show_correlation_beyond_the_allowance)
{
    enum {
        FEWER = 100
    };
    struct world world = {1, 1, 1e6, .dispersion = 10, .memory = 0.6};
    cr_assert_leq(try_world(world, FEWER).different, few_of(FEWER));
    world.same_runs = true;
    world.shift = 0.03;
    struct outcome outcome = try_world(world, FEWER);
    cr_assert_geq(outcome.found, 0.9 * FEWER);
    cr_assert_leq(outcome.missed_truth, few_of(FEWER));
    cr_assert_gt(try_world((struct world){1, 1, 1e6, .dispersion = 40}, FEWER).different, FEWER / 2,
                 "without slices, the same variance is beyond the allowance");
}

Test(compare, a_total_changes_without_the_shares)
{
    struct outcome outcome =
        try_world((struct world){5, 5, 1e4, .dispersion = 4, .growth = 0.3}, TRIALS);
    cr_assert_eq(outcome.total_changed, TRIALS);
    cr_assert_leq(outcome.share_changed, few_of(TRIALS));
    cr_assert_eq(try_world((struct world){1, 1, 1e4, .dispersion = 0, .growth = 0.3}, 1).different,
                 0);
}

Test(compare, weights_that_are_not_samples_need_runs)
{
    struct world world = {1, 1, 1e9, .dispersion = 1e5, .shift = 0.2, .uncounted = true};
    struct outcome outcome = try_world(world, 1);
    cr_assert(!outcome.judged && !outcome.different);
    world.before_runs = world.after_runs = 5;
    cr_assert_eq(try_world(world, 1).found, 1);
}

Test(compare, recursion_counts_once_and_threads_are_merged)
{
    struct stack_table *table = stack_table_new();
    struct profile *profile = profile_new(table);
    struct sample deep = {.weight = 1, .stack = stack_of(table, "main walk walk leaf")};
    profile_add(profile, &deep, "one");
    profile_add(profile, &deep, "two");
    add(profile, stack_of(table, "main walk"), 1, 0);
    add(profile, stack_of(table, "main"), 1, 0);
    struct comparison_plan plan = {0};
    vector_push(&plan.before.runs, (struct compared_run){profile, 1});
    plan.after = plan.before;
    struct difference *difference = compare(&plan);
    cr_assert_eq(difference->boxes.count, 5);
    cr_assert_eq(difference->functions.count, 3);
    const struct function_change *walk = &difference->functions.items[2];
    cr_assert_str_eq(walk->name, "walk");
    cr_assert(walk->self.before == 0.25 && walk->total.before == 0.75);
    difference_free(difference);
    free_side(&plan.before);
    stack_table_free(table);
}
