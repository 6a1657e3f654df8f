/* The whole path of a wait, from scripted records to stalls and to a profile of elapsed time. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/syscall.h>

#include "../recorder/script.h"
#include "base/clock.h"
#include "models/offcpu/wall.h"
#include "models/trace/timeline.h"

enum {
    MAIN = SCRIPT_PID,
    OTHER = SCRIPT_PID + 1
};

static const struct thread_call PIPE = {.number = SYS_read, .file = "pipe:[1]"};
static const struct thread_call TIMER = {.number = SYS_clock_nanosleep};
static const struct thread_call MUTEX = {.number = SYS_futex, .arguments = {0, 128, 2}};

static struct script *script;
static struct timeline *timeline;
static struct wall *wall;
static struct stacks *stacks;
static struct text seen;

static const char *leaf_name(const struct stack_table *table, stack_id stack)
{
    size_t count;
    if (stack == EMPTY_STACK)
        return "?";
    return stack_table_string(
        table, stack_table_lines(table, stack_table_leaf(table, stack), &count)->function);
}

/* Writes "MILLISECONDS KIND FUNCTION: REASON; " for each stall. */
static void describe(const struct timeline_entry *entry, UNUSED void *context)
{
    const struct stall *stall = &entry->stall;
    const struct wait *wait = stall->wait;
    text_printf(&seen, "%s%d %s %s%s: %s", stall->unfinished ? ">" : "",
                (int)(stall->duration_ns / NS_PER_MS),
                wait ? wait_kind_name(wait->kind) ?: "?" : stall_state_name(stall->state),
                leaf_name(entry->table, entry->stack), stall_is_idle(stall) ? " [idle]" : "",
                stall->verdict.reason ?: "?");
    if (wait && wait->detail && wait->detail->waker_count)
        text_printf(&seen, ", woken in %s after %d",
                    leaf_name(entry->table, wait->detail->wakers[0].stack),
                    (int)(wait->detail->wakers[0].waited_ns / NS_PER_MS));
    text_add(&seen, "; ");
}

static void start_thread(pid_t tid)
{
    script_thread(script, tid, "server");
    script_resume(script, tid);
}

static void start(void)
{
    struct error error;
    script = script_new();
    stacks = stacks_new(&script->recorder);
    wall = wall_new(&script->recorder, stacks, NULL, &error);
    timeline = timeline_attach(&script->recorder,
                               &(struct timeline_options){.stall_threshold_ns = 150 * NS_PER_MS,
                                                          .stacks = stacks,
                                                          .waits = wall_waits(wall)});
    timeline_add_listener(timeline, describe, NULL);
    script_start(script, stacks);
    start_thread(MAIN);
}

static void release(void)
{
    script_free(script);
    timeline_free(timeline);
    wall_free(wall);
    stacks_free(stacks);
    text_free(&seen);
}

TestSuite(waits, .init = start, .fini = release);

static void pass_ms(uint64_t duration_ms)
{
    script_advance(script, duration_ms * NS_PER_MS);
}

static const char *stalls(void)
{
    script_end(script);
    timeline_finish(timeline);
    return text_string(&seen);
}

static uint64_t off_cpu_ms(const struct profile *profile, const char *leaf)
{
    uint64_t total_ns = 0;
    vector_each (row, &profile->rows)
        if (strcmp(leaf_name(profile->table, row->stack), leaf) == 0)
            total_ns += row->amount.weight;
    return total_ns / NS_PER_MS;
}

Test(waits, a_read_is_a_stall_between_two_pieces_of_work)
{
    pass_ms(120);
    script_sleep(script, MAIN, 330 * NS_PER_MS, "main;read", PIPE);
    pass_ms(100);
    cr_assert_str_eq(stalls(), "330 input read: a long read, in a thread that is busy; ");
}

Test(waits, a_read_is_idle_unless_it_is_inside_a_request)
{
    script_sleep(script, MAIN, 400 * NS_PER_MS, "main;read", PIPE);
    script_mark(script, MAIN, MARK_REQUEST_BEGIN, NULL, 7);
    script_sleep(script, MAIN, 300 * NS_PER_MS, "main;read", PIPE);
    script_mark(script, MAIN, MARK_REQUEST_END, NULL, 7);
    cr_assert_str_eq(stalls(), "400 input read [idle]: waiting for input; "
                               "300 input read: inside a request; ");
}

Test(waits, a_gap_in_the_marks_ends_the_request_and_one_in_the_switches_does_not)
{
    struct record gap = {.kind = RECORD_GAP, .tid = MAIN, .gap.until_ns = script->now_ns + 1};
    script_mark(script, MAIN, MARK_REQUEST_BEGIN, NULL, 7);
    script_emit(script, script->switches, gap);
    pass_ms(1);
    script_sleep(script, MAIN, 400 * NS_PER_MS, "main;read", PIPE);
    gap.gap.until_ns = script->now_ns + 1;
    script_emit(script, script->marks, gap);
    pass_ms(1);
    script_sleep(script, MAIN, 300 * NS_PER_MS, "main;read", PIPE);
    cr_assert_str_eq(stalls(), "400 input read: inside a request; "
                               "300 input read [idle]: waiting for input; ");
}

Test(waits, a_sleep_that_a_gap_hides_does_not_make_its_thread_a_busy_one)
{
    script_block(script, MAIN);
    pass_ms(30000);
    script_emit(script, script->switches,
                (struct record){.kind = RECORD_GAP, .tid = -1, .gap.until_ns = script->now_ns + 1});
    pass_ms(30000);
    script_resume(script, MAIN);
    pass_ms(1);
    script_sleep(script, MAIN, 300 * NS_PER_MS, "main;read", PIPE);
    cr_assert_str_eq(stalls(), "300 input read [idle]: waiting for input; ");
}

Test(waits, a_waker_comes_with_its_own_long_wait)
{
    start_thread(OTHER);
    script_block(script, MAIN);
    script_sleep(script, OTHER, 200 * NS_PER_MS, "save;nanosleep", TIMER);
    script_offcpu_sample(script, MAIN, "main;lock", MUTEX);
    pass_ms(10);
    script_wake(script, OTHER, "save;unlock", MAIN);
    script_resume(script, MAIN);
    cr_assert_str_eq(stalls(),
                     "200 timer nanosleep [idle]: a timer, in a thread that mostly waits there; "
                     "210 lock lock: a wait on a lock is never idle, woken in unlock after 200; ");
}

static void note_cause(const struct timeline_entry *entry, void *function)
{
    *(const char **)function = leaf_name(entry->table, entry->stall.wait->detail->cause.stack);
}

/* For 200 ms the waker sleeps for that much of every 10 ms, and it is once found running. */
static const char *place_of_waker(int asleep_ms)
{
    const char *function = NULL;
    timeline_add_listener(timeline, note_cause, &function);
    start_thread(OTHER);
    script_block(script, MAIN);
    for (int i = 0; i < 20; i++) {
        script_block(script, OTHER);
        pass_ms(asleep_ms);
        script_resume(script, OTHER);
        if (i == 10)
            script_offcpu_sample(script, OTHER, "save;step", (struct thread_call){.state = 'R'});
        pass_ms(10 - asleep_ms);
    }
    script_offcpu_sample(script, MAIN, "main;lock", MUTEX);
    script_wake(script, OTHER, "save;unlock", MAIN);
    script_resume(script, MAIN);
    stalls();
    return function;
}

Test(waits, a_busy_waker_is_shown_where_it_was_running)
{
    cr_assert_str_eq(place_of_waker(1), "step");
}

Test(waits, a_waker_that_only_naps_is_shown_where_it_woke_the_thread)
{
    cr_assert_str_eq(place_of_waker(9), "unlock");
}

Test(waits, a_gap_of_one_thread_leaves_a_lower_bound_and_lost_time)
{
    script_block(script, MAIN);
    pass_ms(100);
    script_offcpu_sample(script, MAIN, "main;lock", MUTEX);
    pass_ms(100);
    script_emit(script, script->switches,
                (struct record){.kind = RECORD_GAP,
                                .tid = MAIN,
                                .gap.until_ns = script->now_ns + 50 * NS_PER_MS});
    pass_ms(50);
    script_resume(script, MAIN);
    cr_assert_str_eq(stalls(), ">200 lock lock: a wait on a lock is never idle; ");
    const struct profile *profile = wall_finish(wall);
    cr_assert(off_cpu_ms(profile, "lock") == 200 && off_cpu_ms(profile, "[lost]") == 50);
}

Test(waits, a_wait_for_a_cpu_is_a_stall_with_a_label_of_its_own)
{
    script_preempt(script, MAIN);
    pass_ms(200);
    script_resume(script, MAIN);
    cr_assert_str_eq(stalls(), "200 cpu ?: it had work to do; ");
    cr_assert_eq(off_cpu_ms(wall_finish(wall), "[waiting for a CPU]"), 200);
}

Test(waits, short_sleeps_are_divided_among_the_samples_of_their_own_length)
{
    for (int i = 0; i < 100; i++) {
        if (i % 10 == 0) {
            script_sleep(script, MAIN, NS_PER_MS, "main;nanosleep", TIMER);
        } else {
            script_block(script, MAIN);
            pass_ms(1);
            script_resume(script, MAIN);
        }
        script_sleep(script, MAIN, 5 * NS_PER_MS, "main;read", PIPE);
    }
    cr_assert_str_empty(stalls());
    const struct profile *profile = wall_finish(wall);
    cr_assert(off_cpu_ms(profile, "nanosleep") == 100 && off_cpu_ms(profile, "read") == 500);
}
