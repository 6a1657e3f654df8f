#include <errno.h>

#include "fleet/query/steps.h"
#include "profile/call_tree.h"
#include "profile/flamegraph/prune.h"
#include "rig.h"

TestSuite(fleet_query, .fini = rig_reset);

static void three_hosts(void)
{
    add_steady(series("edge", "a"), 0, 600, 10);
    add_steady(series("edge", "b"), 0, 600, 10);
    add_steady(series("db", "c"), 0, 600, 10);
}

Test(fleet_query, selects_by_label_and_time_and_reads_hosts_only_if_asked)
{
    three_hosts();
    cr_assert_eq(ask("cpu_nanoseconds{service=~\"e.*\"}", 100, 200)->profile->total.samples, 2000);
    cr_assert(!rig.read_by_host);
    cr_assert_eq(rig.result->points.count, 10);
    cr_assert_eq(rig.result->points.items[3].weight, 200 * PERIOD_NS);
    cr_assert_eq(rig.result->notes.lines.count, 0, "%s", rig.result->notes.lines.items[0]);
    cr_assert_eq(ask("host!=a", 0, 600)->profile->total.samples, 12000);
    cr_assert(rig.read_by_host);
}

Test(fleet_query, threads_select_points_too_and_make_groups)
{
    three_hosts();
    cr_assert_eq(ask("service=db,thread=odd", 0, 600)->profile->total.samples, 60 * 45);
    cr_assert_eq(rig.result->points.items[0].samples, 45);
    rig.query.by = (struct names){(const char *[]){"thread", "service"}, 2};
    for (int only = 0; only < 2; only++) {
        rig.query.groups_only = only;
        cr_assert_eq(ask("", 0, 600)->groups.count, 4);
        const struct fleet_group *first = rig.result->groups.items;
        cr_assert_str_eq(labels_value(rig.result->table, first->labels, "thread"), "even");
        cr_assert_str_eq(labels_value(rig.result->table, first->labels, "service"), "edge");
        cr_assert_eq(first->amount.samples, 120 * 55);
        cr_assert_eq(rig.result->profile->rows.count, only ? 4 : 8);
    }
}

Test(fleet_query, what_does_not_exist_is_answered_with_what_does)
{
    cr_assert_eq(ask("service=edge", 0, 600)->profile->total.samples, 0, "an empty store");
    three_hosts();
    const char *cases[][2] = {{"cpu_seconds{}", "There is only: cpu_nanoseconds"},
                              {"servce=edge", "Did you mean 'service'?"},
                              {"service=egde", "edge, db"},
                              {"thread=main", "even, odd"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        cr_assert_null(try_asking(cases[i][0], 0, 600));
        cr_assert(rig.error.kind == ERROR_USAGE && strstr(rig.error.message, cases[i][1]), "%s",
                  rig.error.message);
    }
    add_steady(series("late", "d"), 900, 1000, 10);
    cr_assert(ask("service=late", 0, 600)->too_few_samples && noted("No samples"));
    cr_assert_null(try_asking("", 600, 600));
}

Test(fleet_query, rates_merge_by_cpu_time)
{
    add_bucket(series("edge", "a"), 0, 10, (uint64_t[]){10000, 0}, 2, PERIOD_NS / 100);
    add_bucket(series("edge", "b"), 0, 10, (uint64_t[]){0, 100}, 2, PERIOD_NS);
    cr_assert_float_eq(profile_effective_samples(ask("", 0, 10)->profile), 4 / 0.0101, 0.01);
    cr_assert_float_eq(function("json_parse")->self_share.value, 0.5, 1e-9);
    cr_assert_float_eq(share_margin(function("json_parse")->self_share), 0.049, 0.001);
    cr_assert(noted("rates differ") && rig.result->too_few_samples);
}

Test(fleet_query, says_how_long_a_range_would_have_enough_samples)
{
    three_hosts();
    cr_assert(ask("service=db", 0, 30)->too_few_samples && noted("Too few samples (300)"));
    cr_assert_eq(rig.result->enough_range_ns, 100 * NS_PER_S);
    cr_assert(!ask("service=db", 0, 100)->too_few_samples);
}

/* 95% of 300 is 285, with a standard error of 3.8. Counting alone would cover about 100. */
Test(fleet_query, intervals_hold_when_samples_come_in_clumps)
{
    int covered = 0;
    for (int trial = 0; trial < 300; trial++, rig_reset()) {
        uint64_t id = series("edge", "a");
        for (uint64_t at_s = 0; at_s < 900; at_s += 10) {
            uint64_t samples[3] = {0};
            draw(samples, (double[]){0.4, 0.2}, 3, 10, 20);
            add_bucket(id, at_s, 10, samples, 3, PERIOD_NS);
        }
        ask("", 0, 900);
        struct share share = function("json_parse")->total_share;
        covered += share.low <= 0.2 && 0.2 <= share.high;
        cr_assert_lt(share_margin(function("json_parse")->self_share), 0.06);
    }
    cr_assert_geq(covered, 270);
}

Test(fleet_query, a_cut_bucket_is_counted_whole_and_said)
{
    uint64_t id = series("edge", "a");
    add_steady(id, 0, 600, 300);
    add_steady(id, 500, 700, 10);
    cr_assert_eq(ask("", 100, 700)->from_ns, at_ns(0));
    cr_assert(noted("cuts a coarse bucket") && noted("buckets of 5 minutes") && !noted("gap"));
    uint64_t next_ns = at_ns(0), samples = 0;
    vector_each (point, &rig.result->points) {
        cr_assert_eq(point->start_ns, next_ns);
        next_ns += point->width_ns;
        samples += point->samples;
    }
    cr_assert(rig.result->points.count == 12 && next_ns == at_ns(700) && samples == 2200);
    cr_assert(ask("", 300, 700) && !noted("cuts"));
    cr_assert_leq(ask("", 0, UINT64_C(86400) * 5000)->points.count, STEPS_MAX);
}

/* Version 1 kept an upload of a minute in a bucket of 5 minutes, and so may compaction. */
Test(fleet_query, a_wide_bucket_of_one_series_widens_the_range_for_all)
{
    add_steady(series("often", "a"), 0, 900, 10);
    uint64_t seldom = series("seldom", "b");
    for (uint64_t at_s = 0; at_s < 900; at_s += 300)
        add_bucket(seldom, at_s, 300, (uint64_t[]){3000}, 1, PERIOD_NS);
    rig.query.by = (struct names){(const char *[]){"service"}, 1};
    cr_assert(ask("", 250, 400)->from_ns == at_ns(0) && rig.result->to_ns == at_ns(600));
    cr_assert(noted("cuts a coarse bucket") && rig.result->groups.count == 2);
    vector_each (group, &rig.result->groups)
        cr_assert_eq(group->amount.samples, 6000);
    vector_each (point, &rig.result->points)
        cr_assert_eq(point->weight * 5, point->width_ns);
}

Test(fleet_query, skew_losses_and_missing_shards_are_said)
{
    three_hosts();
    rig.buckets.items[70].worst_skew_ns = 90 * NS_PER_S;
    rig.buckets.items[3].losses = (struct upload_losses){7, 1200};
    rig.shard_missing = true;
    cr_assert(ask("", 0, 600) && noted("a host of edge was 1.5 minutes") && noted("shard"));
    cr_assert(noted("lost 7 samples") && noted("dropped 1,200 samples"));
    cr_assert(ask("host=b", 0, 600) && noted("host b was") && !noted("dropped"));
}

Test(fleet_query, gaps_are_said_but_not_usual_pauses_or_the_future)
{
    uint64_t id = series("edge", "a"), seldom = series("db", "c");
    add_steady(id, 0, 300, 10);
    add_steady(id, 420, 600, 10);
    for (uint64_t at_s = 0; at_s < 600; at_s += 60)
        add_steady(seldom, at_s, at_s + 10, 10);
    cr_assert(ask("service=db", 0, 600) && !noted("gap"));
    cr_assert(ask("service=edge", 0, 900) && noted("no data after 2026-03-01T20:10:00Z"));
    cr_assert(noted("no data from 2026-03-01T20:05:00Z to 2026-03-01T20:07:00Z"));
    cr_assert_eq(rig.result->covered_ns, 480 * NS_PER_S);
    rig.query.now_wall_ns = at_ns(620);
    cr_assert(ask("service=edge", 0, 900) && !noted("no data after"));
}

Test(fleet_query, a_sender_that_stops_is_said)
{
    three_hosts();
    add_steady(0, 600, 900, 10);
    cr_assert(ask("", 0, 900) && noted("1 service stopped") && noted("db since 2026-03-01T20:10"));
    cr_assert(ask("service=edge", 0, 900) && noted("Uploads fell to 50%"));
    cr_assert(ask("service=edge,host!=", 0, 900) && noted("1 host stopped") && noted("b since"));
}

Test(fleet_query, ends_at_its_deadline)
{
    three_hosts();
    rig.query.deadline_ns = 1;
    cr_assert(!try_asking("", 0, 600) && rig.error.code == ETIMEDOUT);
}

Test(fleet_query, steps_widen_to_stay_within_their_memory)
{
    struct steps steps;
    steps_init(&steps, at_ns(0), at_ns(3600));
    steps.cells_max = 2000;
    for (uint64_t at_s = 0; at_s < 3600; at_s += 10) {
        struct bucket bucket = {0, at_ns(at_s), 10 * NS_PER_S, .count = 100};
        struct step *step = steps_open(&steps, &bucket, 100);
        for (uint32_t stack = 0; stack < 100; stack++)
            step->cells[step->cell_count++] = (struct step_cell){stack, 1};
        cr_assert_leq(steps.cell_count, 2100);
    }
    steps_finish(&steps, 0);
    cr_assert(steps.widened && steps.all.count == 12);
    vector_each (step, &steps.all) {
        double weight = 0;
        for (size_t i = 0; i < step->cell_count; i++)
            weight += step->cells[i].weight;
        cr_assert_eq(weight, 3000);
    }
    steps_free(&steps);
}

Test(fleet_query, pruning_an_inlined_function_leaves_its_caller_whole)
{
    struct stack_table *table = stack_table_new();
    struct profile *profile = profile_new(table);
    uint32_t module = named_frames_module(table, MODULE_FILE);
    for (int i = 0; i < 200; i++) {
        struct source_line lines[] = {
            {.function = stack_table_add_string(table, "outer")},
            {.function = stack_table_add_string(table, with_commas(i).text)}};
        stack_id stack =
            stack_table_push(table, EMPTY_STACK, named_frames_add(table, module, lines, 2));
        profile_add(profile, &(struct sample){.weight = 1, .stack = rig_call(table, stack, "leaf")},
                    "t");
    }
    struct profile *pruned = profile_prune(profile, 10);
    struct call_tree tree = call_tree_of(pruned);
    cr_assert_eq(tree.nodes.count, 4, "all, t, outer and the rest");
    cr_assert_str_eq(tree.functions.items[tree.nodes.items[2].function].name, "outer");
    cr_assert_eq(tree.nodes.items[2].total.weight, 200);
    call_tree_free(&tree);
    profile_free(pruned);
    profile_free(profile);
    stack_table_free(table);
}

Test(fleet_query, pruning_keeps_the_width_of_what_stays)
{
    uint64_t samples[500];
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++)
        samples[i] = 10000 / (i + 1);
    add_bucket(series("edge", "a"), 0, 10, samples, ARRAY_LENGTH(samples), 1);
    struct profile *pruned = profile_prune(ask("", 0, 10)->profile, 30);
    struct call_tree tree = call_tree_of(pruned);
    cr_assert(tree.nodes.count > 25 && tree.nodes.count <= 32, "%zu", tree.nodes.count);
    uint64_t in_main = 0, in_parse = 0;
    vector_each (node, &tree.nodes) {
        const char *name = tree.functions.items[node->function].name;
        in_main += strcmp(name, "main") == 0 ? node->total.weight : 0;
        in_parse += strcmp(name, "json_parse") == 0 ? node->total.weight : 0;
    }
    cr_assert(in_main == rig.result->profile->total.weight && in_parse == 5000);
    call_tree_free(&tree);
    profile_free(pruned);
}
