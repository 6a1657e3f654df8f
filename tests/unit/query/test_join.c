#include <math.h>

#include "query/intervals.h"
#include "query_rig.h"

TestSuite(join, .init = rig_enter, .fini = rig_leave);

Test(join, each_sample_is_accounted_for_once)
{
    record("run.cst", MS);
    for (uint64_t id = 1; id <= 3; id++)
        works(7, id, id * 10 * MS, (id * 10 + 5) * MS);
    recording_add_interval(rig.writer,
                           &(struct stored_interval){thread(7), 0, 4, START_NS + 40 * MS,
                                                     START_NS + 41 * MS, .cut = true});
    works(7, 1, 50 * MS, 51 * MS);
    recording_add_gap(
        rig.writer, &(struct stored_gap){rig.marks.id, 0, START_NS + 60 * MS, START_NS + 70 * MS});
    sample(7, 10 * MS, "at_begin");
    sample(8, 11 * MS, "other_thread");
    sample(7, 15 * MS, "at_end");
    sample(7, 21 * MS, "listed_twice");
    sample(7, 31 * MS, "unlisted");
    sample(7, 45 * MS, "after_cut");
    sample(7, 50 * MS, "resumed");
    sample(9, 65 * MS, "in_gap");
    commit();
    write_file("t.csv", "request_id,arm\n1,A\n2,A\n2,B\n4,A\n");
    struct query_result *result = ASK("arm=A");
    cr_assert_eq(result->profile->total.samples, 2);
    cr_assert_eq(weight_in(result->profile, "at_begin"), MS);
    cr_assert_eq(weight_in(result->profile, "resumed"), MS);
    cr_assert_eq(result->unfiltered.samples, 8);
    struct join_totals join = result->join;
    cr_assert(join.joined.samples == 2 && join.outside.samples == 2 && join.uncertain.samples == 2);
    cr_assert(join.not_in_table.samples == 1 && join.ambiguous.samples == 1);
    cr_assert(join.requests == 4 && join.requests_in_table == 3);
    cr_assert(result->requests.requests == 2 && result->requests.timed == 1);
    cr_assert_eq(result->requests.latency_mean_ns, 41 * MS);
    cr_assert_eq(result->requests.parked_ns, 35 * MS);
    cr_assert(isnan(result->requests.asleep_ns));
    cr_assert(noted("no table lists, such as 3") &&
              noted("twice with different labels, such as 2"));
    cr_assert(noted("marks were lost") && noted("the latency of 1 request"));
}

Test(join, a_thread_keeps_its_request_under_a_new_name_and_a_reused_id_does_not)
{
    record("run.cst", MS);
    works(7, 1, 0, 10 * MS);
    struct stored_thread later[] = {{1, 7, "renamed"}, {2, 7, "stranger"}};
    for (uint64_t i = 0; i < 2; i++)
        recording_add_sample(rig.writer, &(struct stored_sample){
                                             rig.cpu.id, recording_add_thread(rig.writer, later[i]),
                                             START_NS + (5 + 10 * i) * MS, 1, MS,
                                             .stack = stack(later[i].name)});
    commit();
    cr_assert_eq(ASK("request_id=0x1")->profile->total.samples, 1);
    cr_assert_eq(weight_in(rig.result->profile, "renamed"), MS);
    cr_assert(noted("50% is in no request: 50% after the last"));
}

Test(join, requests_far_shorter_than_the_period_add_up)
{
    unsigned short seed[3] = {1, 2, 3};
    struct text table = {0};
    uint64_t now_ns = 0, due_ns = 0, truth_ns[2] = {0};
    text_add(&table, "request_id,arm\n");
    record("run.cst", MS);
    for (uint64_t id = 1; now_ns < 4 * NS_PER_S; id++) {
        int arm = erand48(seed) < 0.5;
        uint64_t end_ns = now_ns + (uint64_t)((arm ? 300000 : 100000) * erand48(seed));
        works(7, id, now_ns, end_ns);
        text_printf(&table, "%llu,%c\n", (unsigned long long)id, 'A' + arm);
        for (; due_ns < end_ns; due_ns += MS)
            sample(7, due_ns, arm ? "only_b" : "only_a");
        truth_ns[arm] += end_ns - now_ns;
        now_ns = end_ns;
    }
    commit();
    write_file("t.csv", table.bytes);
    text_free(&table);
    const struct group *groups = ASK(NULL, .by = NAMES("arm"))->groups.items;
    cr_assert_eq(rig.result->groups.count, 2);
    for (int arm = 0; arm < 2; arm++) {
        const struct profile *profile = groups[1 - arm].profile;
        cr_assert_eq(weight_in(profile, arm ? "only_b" : "only_a"), profile->total.weight);
        cr_assert_float_eq((double)profile->total.weight, (double)truth_ns[arm],
                           5 * sqrt(4000 * 0.25 * 0.75) * MS);
    }
    cr_assert_eq(groups[0].requests.requests + groups[1].requests.requests,
                 rig.result->join.requests);
}

Test(join, a_request_on_several_threads_is_parked_only_between_them_all)
{
    record("run.cst", MS);
    works(7, 1, 0, 4 * MS);
    works(8, 1, 2 * MS, 6 * MS);
    works(8, 1, 97 * MS, 98 * MS);
    works(7, 1, 96 * MS, 100 * MS);
    commit();
    struct query_result *result = ASK(NULL, .by = NAMES("thread"));
    cr_assert(result->requests.requests == 1 && result->requests.parked_ns == 90 * MS);
    cr_assert_eq(result->groups.count, 2);
    vector_each (group, &result->groups)
        cr_assert_eq(group->requests.requests, 1);
    cr_assert(noted("mostly parked"));
}

Test(join, slow_requests_without_samples_are_shown_to_have_waited)
{
    record("run.cst", MS);
    with_waits();
    for (uint64_t id = 0; id < 20; id++) {
        uint64_t at_ns = id * 100 * MS, took_ns = id < 18 ? MS + id : 50 * MS;
        works(7, id, at_ns, at_ns + took_ns);
        if (id < 18)
            sample(7, at_ns, "work");
        else
            sleeps(7, at_ns, at_ns + took_ns, "lock");
    }
    commit();
    struct query_result *result = ASK("latency_class=slow");
    cr_assert(result->profile->total.weight == 0 && result->requests.requests == 2);
    cr_assert(result->requests.cpu_ns == 0 && result->requests.asleep_ns == 100 * MS);
    cr_assert(noted("`--metric wait` shows where") && noted("slow is over 1 ms"));
    cr_assert_eq(weight_in(ASK("latency_ms>49.9", .metric = "wait")->profile, "lock"), 100 * MS);
    cr_assert_eq(ASK("latency_class=fast")->requests.requests, 10);
    cr_assert(!noted("--metric wait"));
    cr_assert_eq(ASK(NULL, .metric = "wall")->profile->total.weight, 118 * MS);
    cr_assert_eq(rig.result->profile->total.estimated, 18 * MS);
    cr_assert_eq(ASK("thread_state=running", .metric = "wall")->profile->total.weight, 18 * MS);
}

Test(join, a_wait_is_cut_at_intervals_and_at_the_range)
{
    record("run.cst", MS);
    with_waits();
    works(7, 1, 20 * MS, 30 * MS + 1);
    works(7, 2, 50 * MS, 200 * MS);
    sleeps(7, 10 * MS, 100 * MS, "read");
    commit();
    struct query_result *result =
        ASK(NULL, .metric = "wait", .by = NAMES("request_id"), .from = {TIME_SPEC_OFFSET, 15 * MS},
            .to = {TIME_SPEC_WALL, WALL_NS + 80 * MS});
    const struct group *groups = result->groups.items;
    cr_assert(result->profile->total.weight == 65 * MS && result->profile->total.samples == 1);
    cr_assert(strcmp(groups[0].values[0], "2") == 0 && groups[0].profile->total.weight == 30 * MS);
    cr_assert(!groups[1].values[0] && groups[1].profile->total.weight == 25 * MS - 1);
    cr_assert_eq(groups[2].profile->total.weight, 10 * MS + 1);
    cr_assert(result->profile->elapsed && !result->profile->total.estimated);
}

Test(join, short_sleeps_get_only_the_stacks_of_their_own_selection)
{
    const char *const glimpsed[] = {"a_sleeps", "b_sleeps", NULL};
    record("run.cst", MS);
    with_waits();
    for (uint64_t id = 0; id < 3; id++) {
        works(7, id, id * NS_PER_S, (id + 1) * NS_PER_S);
        for (uint64_t i = 0, at_ns = id * NS_PER_S; i < 900; i++, at_ns += MS)
            sleeps(7, at_ns, at_ns + MS / 2, i % 3 ? NULL : glimpsed[id]);
    }
    commit();
    struct query_result *result = ASK(NULL, .metric = "wait", .by = NAMES("request_id"));
    for (size_t id = 0; id < 3; id++)
        cr_assert_eq(weight_in(result->groups.items[id].profile,
                               glimpsed[id] ?: "[short sleeps, not glimpsed]"),
                     450 * MS);
    cr_assert_eq(ASK("request_id=1", .metric = "wait")->profile->total.estimated, 300 * MS);
    cr_assert(weight_in(rig.result->profile, "b_sleeps") == 450 * MS && noted("Estimated"));
}

Test(join, a_offcpu_sample_that_was_judged_idle_still_stands_for_the_others)
{
    record("run.cst", MS);
    with_waits();
    sleeps(7, 0, MS, NULL);
    for (uint64_t ms = 1; ms <= 20; ms += 19)
        recording_add_wait(rig.writer, &(struct stored_wait){thread(7), START_NS + 2 * ms * MS,
                                                             ms * MS, .blocked = true, .idle = true,
                                                             .stack = stack("poll")});
    commit();
    cr_assert_eq(weight_in(ASK(NULL, .metric = "wait", .keeps_labels = true)->profile, "poll"),
                 22 * MS);
    cr_assert_eq(ASK("thread_state=idle", .metric = "wait")->profile->total.weight, 20 * MS);
}

Test(join, a_log_that_overlaps_or_names_other_threads_is_explained)
{
    record("run.cst", MS);
    for (uint64_t at = 0; at < 40; at++)
        sample(7, at * MS, "work");
    commit();
    write_file("r.log", "7 1000000000000 1000010000000 1\n7 1000005000000 1000020000000 2\n"
                        "99 1000020000000 1000030000000 3\n");
    struct join_totals join = ASK(NULL, .request_logs = NAMES("r.log"))->join;
    cr_assert(join.joined.samples == 15 && join.uncertain.samples == 5);
    cr_assert(noted("two requests at once") && noted("lacks 1 of the 2 threads"));
    cr_assert(noted("50% is in no request") && noted("CLOCK_MONOTONIC"));
}

Test(join, intervals_agree_with_painting_every_spec)
{
    unsigned short seed[3] = {4, 5, 6};
    for (int trial = 0; trial < 500; trial++) {
        struct intervals intervals = {0};
        uint32_t painted[200];
        memset(painted, 0xff, sizeof painted);
        for (int i = 0; i < trial % 40; i++) {
            uint64_t begin = nrand48(seed) % 180, end = begin + nrand48(seed) % 20;
            uint32_t request = nrand48(seed) % 3;
            intervals_add(&intervals, 7, (struct interval){begin, end, .request = request});
            for (uint64_t at = begin; at < end; at++)
                painted[at] =
                    painted[at] == NO_REQUEST || painted[at] == request ? request : CONTESTED;
        }
        intervals_settle(&intervals);
        for (int i = 0; i < 200; i++) {
            uint64_t at = trial % 2 ? i : nrand48(seed) % 200, until;
            uint32_t request = intervals_at(&intervals, 7, at, &until);
            bool right = until > at;
            for (; at < until && at < 200; at++)
                right &= painted[at] == request;
            if (!right)
                cr_assert_fail("trial %d", trial);
        }
        intervals_free(&intervals);
    }
}
