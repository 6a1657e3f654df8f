/* Switches from polls of a thread, with times in milliseconds. */
#include <criterion/criterion.h>

#include "base/clock.h"
#include "recorder/procfs/inference.h"

static struct inference thread;

static struct reading reading_of(uint64_t ms, uint64_t ran_ms, uint64_t queued_ms,
                                 uint64_t time_slices, bool asleep)
{
    return (struct reading){ms * NS_PER_MS,
                            ms * NS_PER_MS,
                            {ran_ms * NS_PER_MS, queued_ms * NS_PER_MS, time_slices},
                            asleep};
}

static void begin(bool asleep)
{
    thread = (struct inference){.last = reading_of(1000, 0, 0, 0, asleep),
                                .since_ns = 1000 * NS_PER_MS,
                                .state = asleep ? INFERRED_ASLEEP : INFERRED_RUNNING};
}

static struct inferred add(uint64_t ms, uint64_t ran_ms, uint64_t queued_ms, uint64_t time_slices,
                           bool asleep)
{
    struct reading reading = reading_of(ms, ran_ms, queued_ms, time_slices, asleep);
    return inference_add(&thread, &reading, 20 * NS_PER_MS);
}

static bool has(struct inferred found, size_t index, enum inferred_state state, uint64_t ms)
{
    return index < found.count && found.switches[index].state == state &&
           found.switches[index].time_ns == ms * NS_PER_MS;
}

Test(proc_inference, a_sleep_is_dated_between_the_polls)
{
    begin(false);
    cr_assert(has(add(1004, 1, 0, 0, true), 0, INFERRED_ASLEEP, 1002));
    cr_assert_eq(add(1008, 1, 0, 0, true).count, 0);
    struct inferred found = add(1012, 1, 0, 1, false);
    cr_assert_eq(found.switches[0].likely_ns, 1010 * NS_PER_MS);
    cr_assert(has(found, 0, INFERRED_RUNNING, 1008), "its end must precede any mark");
}

Test(proc_inference, a_sleep_that_one_poll_saw_stays_open_for_its_offcpu_sample)
{
    begin(false);
    add(1004, 1, 0, 0, true);
    struct inferred found = add(1008, 1, 0, 1, false);
    cr_assert(has(found, 0, INFERRED_RUNNING, 1006) && !found.switches[0].likely_ns);
}

Test(proc_inference, a_long_sleep_ends_before_the_thread_can_have_made_a_mark)
{
    begin(false);
    add(1004, 1, 0, 0, true);
    add(1500, 1, 0, 0, true);
    cr_assert(has(add(1504, 1, 0, 1, false), 0, INFERRED_RUNNING, 1500));
}

Test(proc_inference, a_time_slice_between_two_polls_breaks_a_sleep)
{
    begin(true);
    struct inferred found = add(1004, 0, 0, 1, true);
    cr_assert(has(found, 0, INFERRED_RUNNING, 1002) && has(found, 1, INFERRED_ASLEEP, 1002));
}

Test(proc_inference, a_runnable_thread_that_stands_still_waits_for_a_cpu)
{
    begin(false);
    cr_assert_eq(add(1008, 0, 0, 0, false).count, 0);
    cr_assert(has(add(1016, 0, 0, 0, false), 0, INFERRED_QUEUED, 1000));
    struct inferred found = add(1020, 0, 18, 1, false);
    cr_assert(found.count == 1 && has(found, 0, INFERRED_RUNNING, 1018));
}

Test(proc_inference, a_late_poll_gives_a_gap_unless_the_accounts_explain_it)
{
    begin(true);
    cr_assert(add(1500, 10, 0, 50, true).gap);
    struct inferred found = add(2000, 10, 0, 50, true);
    cr_assert(!found.gap && !found.count);
    found = add(2500, 110, 0, 51, false);
    cr_assert(!found.gap && has(found, 0, INFERRED_RUNNING, 2390));
    found = add(3000, 610, 0, 90, false);
    cr_assert(!found.gap && !found.count);
}
