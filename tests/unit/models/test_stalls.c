/* Stalls from made-up switches and marks. The threshold is 100. */
#include <criterion/criterion.h>

#include "models/offcpu/stalls.h"
#include "models/offcpu/wait_tracker.h"

enum {
    TID = 7
};

static struct stall found[8];
static size_t found_count;

static void keep(const struct stall *stall, void *context)
{
    (void)context;
    found[found_count++] = *stall;
}

static struct stall_finder finder = {.threshold_ns = 100, .found = keep};

static void pass_on(struct wait *wait, void *context)
{
    stalls_add_wait(wait, context);
}

static struct wait_tracker tracker = {.ended = pass_on, .context = &finder};

static void add(const struct record *record)
{
    wait_tracker_add(&tracker, record);
    stalls_add(&finder, record);
}

static void add_switch(uint64_t time_ns, bool out, bool preempted)
{
    add(&(struct record){.kind = RECORD_SWITCH,
                         .tid = TID,
                         .time_ns = time_ns,
                         .context_switch = {.out = out, .preempted = preempted}});
}

static void off_cpu(uint64_t from_ns, uint64_t to_ns, bool preempted)
{
    add_switch(from_ns, true, preempted);
    add_switch(to_ns, false, false);
}

static void boundary(uint64_t time_ns, bool inside)
{
    stalls_add_boundary(&finder, &(struct record){.tid = TID, .time_ns = time_ns}, inside);
}

static void gap(uint64_t until_ns)
{
    add(&(struct record){.kind = RECORD_GAP, .gap = {until_ns}});
}

static void finish(size_t expected_count)
{
    wait_tracker_finish(&tracker, 10000);
    stalls_finish(&finder, 10000);
    cr_assert_eq(found_count, expected_count, "found %zu", found_count);
}

static bool is(size_t index, uint64_t start_ns, uint64_t duration_ns, enum stall_state state)
{
    return found[index].start_ns == start_ns && found[index].duration_ns == duration_ns &&
           found[index].state == state;
}

Test(stalls, a_wait_whose_end_is_put_ahead_keeps_its_length_and_explains_its_span)
{
    boundary(10, true);
    add_switch(12, true, false);
    add(&(struct record){
        .kind = RECORD_SWITCH, .tid = TID, .time_ns = 105, .context_switch.likely_ns = 125});
    boundary(120, false);
    finish(1);
    cr_assert(is(0, 12, 113, STALL_BLOCKED));
}

Test(stalls, only_long_waits_count)
{
    off_cpu(10, 109, false);
    off_cpu(200, 300, false);
    off_cpu(400, 900, true);
    finish(2);
    cr_assert(is(0, 200, 100, STALL_BLOCKED) && is(1, 400, 500, STALL_RUNNABLE));
    cr_assert(!found[0].began_earlier && !found[0].unfinished);
}

Test(stalls, waits_at_either_end_are_lower_bounds)
{
    wait_tracker_adopt(&tracker, TID, TID, true, 50);
    wait_tracker_adopt(&tracker, TID, TID + 1, false, 50); /* runs all along */
    add_switch(500, false, false);
    add_switch(600, true, false);
    finish(2);
    cr_assert(is(0, 50, 450, STALL_BLOCKED) && found[0].began_earlier && !found[0].unfinished);
    cr_assert(is(1, 600, 9400, STALL_BLOCKED) && found[1].unfinished);
}

Test(stalls, no_wait_is_measured_across_a_gap)
{
    add_switch(10, true, false);
    gap(1000);
    add_switch(500, false, false);
    off_cpu(600, 1100, false);
    off_cpu(1200, 1400, false);
    finish(1);
    cr_assert(is(0, 1200, 200, STALL_BLOCKED));
}

Test(stalls, a_thread_that_ended_is_not_waiting)
{
    add_switch(10, true, false);
    add(&(struct record){.kind = RECORD_EXIT, .tid = TID, .time_ns = 20});
    finish(0);
}

Test(stalls, a_spin_is_reported_once_however_deep_its_span)
{
    boundary(0, true);
    boundary(10, true);
    off_cpu(100, 150, true);
    boundary(510, true);
    boundary(520, false);
    finish(1);
    cr_assert(is(0, 10, 500, STALL_RUNNING) && found[0].off_cpu_ns == 50);
}

Test(stalls, a_span_of_many_short_ones_is_none)
{
    for (uint64_t time_ns = 0; time_ns < 5000; time_ns += 50)
        boundary(time_ns, true);
    boundary(5000, false);
    finish(0);
}

Test(stalls, a_sleep_explains_its_span_but_not_a_spin_after_it)
{
    boundary(0, true);
    off_cpu(10, 510, false);
    boundary(520, true);
    off_cpu(530, 1000, false);
    boundary(1300, false);
    finish(3);
    cr_assert(is(0, 10, 500, STALL_BLOCKED) && is(1, 530, 470, STALL_BLOCKED));
    cr_assert(is(2, 1000, 300, STALL_RUNNING));
}

Test(stalls, many_short_sleeps_are_not_called_running)
{
    boundary(0, true);
    for (uint64_t time_ns = 0; time_ns < 500; time_ns += 50)
        off_cpu(time_ns + 1, time_ns + 50, false);
    boundary(500, false);
    finish(1);
    cr_assert(is(0, 0, 500, STALL_BLOCKED));
}

Test(stalls, lost_switches_hide_the_state_and_lost_marks_the_stall)
{
    boundary(0, true);
    gap(200);
    boundary(500, true);
    stalls_add_mark_gap(&finder, &(struct record){.kind = RECORD_GAP, .tid = TID});
    boundary(900, false);
    finish(1);
    cr_assert(is(0, 0, 500, STALL_UNKNOWN));
}

static void thread_gap(int32_t tid, uint64_t from_ns, uint64_t until_ns)
{
    add(&(struct record){.kind = RECORD_GAP, .tid = tid, .time_ns = from_ns, .gap = {until_ns}});
}

Test(stalls, a_gap_of_one_thread_hides_only_a_state_that_it_could_change)
{
    boundary(1000, true);
    thread_gap(TID + 1, 1000, 1500);
    thread_gap(TID, 1100, 1130);
    thread_gap(TID, 1480, 1900); /* little of it is in this stretch, and much in the next */
    boundary(1500, true);
    boundary(2000, false);
    finish(2);
    cr_assert(is(0, 1000, 500, STALL_RUNNING) && is(1, 1500, 500, STALL_UNKNOWN));
}

static struct wait last_wait;

static void keep_wait(struct wait *wait, void *context)
{
    (void)context;
    last_wait = *wait;
}

Test(stalls, a_wait_tells_a_gap_from_the_ends_of_the_run)
{
    tracker.ended = keep_wait;
    add_switch(100, true, false);
    thread_gap(TID, 300, 400);
    cr_assert(last_wait.unfinished && last_wait.ended_in_gap && !last_wait.began_in_gap);
    add_switch(400, true, false);
    finish(0);
    cr_assert(last_wait.began_earlier && last_wait.began_in_gap);
    cr_assert(last_wait.unfinished && !last_wait.ended_in_gap);
}
