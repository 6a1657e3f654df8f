#include <criterion/criterion.h>

#include "base/io/file.h"
#include "base/text.h"
#include "script.h"

#define MS NS_PER_MS

static struct script *script;
static struct recorder *recorder;
/* What has been called, with times in milliseconds from the start. */
static struct text calls;

static void log_call(const char *label, uint64_t time_ns)
{
    text_printf(&calls, "%s%d ", label, (int)((time_ns - SCRIPT_START_NS) / MS));
}

static void log_record(const struct record *record, void *label)
{
    log_call(label, record->time_ns);
}

static void log_timer(uint64_t now_ns, void *label)
{
    log_call(label, now_ns);
}

#define expect_calls(expected)                                       \
    do {                                                             \
        cr_expect_str_eq(calls.length ? calls.bytes : "", expected); \
        text_free(&calls);                                           \
    } while (0)

static void emit_at(uint64_t ms, struct record record)
{
    record.time_ns = SCRIPT_START_NS + ms * MS;
    script_emit(script, &script->tasks, record);
}

static void sample_at(uint64_t ms)
{
    emit_at(ms, (struct record){.kind = RECORD_SAMPLE});
}

static void set_up(void)
{
    script = script_new();
    recorder = &script->recorder;
}

static void tear_down(void)
{
    script_free(script);
}

static void start_logging(void)
{
    recorder_add_sink(recorder, log_record, "");
    script_start(script, NULL);
}

TestSuite(dispatcher, .init = set_up, .fini = tear_down);

Test(dispatcher, early_sinks_see_the_order_of_arrival_and_sinks_that_of_time)
{
    recorder_add_sink(recorder, log_record, "a");
    recorder_add_sink(recorder, log_record, "b");
    recorder_add_early_sink(recorder, log_record, "early");
    script_start(script, NULL);
    sample_at(3);
    sample_at(1);
    sample_at(2);
    expect_calls("early3 early1 early2 ");
    script_end(script);
    expect_calls("a1 b1 a2 b2 a3 b3 ");
}

Test(dispatcher, a_record_is_held_for_exactly_the_hold_time)
{
    start_logging();
    sample_at(0);
    script_advance(script, DISPATCHER_HOLD_NS - 1);
    expect_calls("");
    script_advance(script, 1);
    expect_calls("0 ");
}

Test(dispatcher, a_record_that_comes_within_the_hold_time_finds_its_place)
{
    start_logging();
    sample_at(20);
    script_advance(script, 119 * MS);
    sample_at(10);
    script_end(script);
    expect_calls("10 20 ");
    cr_expect_eq(script->notes.lines.count, 0);
}

Test(dispatcher, a_later_one_is_delivered_out_of_order_with_a_note)
{
    start_logging();
    sample_at(20);
    script_advance(script, 120 * MS);
    cr_expect_eq(recorder_delivered_ns(recorder), SCRIPT_START_NS + 20 * MS);
    sample_at(10);
    script_end(script);
    expect_calls("20 10 ");
    cr_assert_eq(script->notes.lines.count, 1);
    cr_expect_str_eq(script->notes.lines.items[0],
                     "1 record came too late to be put in time order.");
}

Test(dispatcher, copies_of_stacks_shorten_the_hold_until_few_enough_are_left)
{
    static const unsigned char memory[1 << 20];
    size_t room_bytes = recorder_room_bytes(recorder);
    start_logging();
    for (uint64_t ms = 1; ms <= 8; ms++)
        emit_at(ms, (struct record){.sample.stack = {.memory = memory, .memory_size = 1 << 20}});
    cr_expect_leq(recorder_room_bytes(recorder), room_bytes - 8 * sizeof memory);
    script_advance(script, 3 * MS);
    expect_calls("1 ");
    script_advance(script, 50 * MS);
    expect_calls("2 ");
}

Test(dispatcher, a_long_queue_is_delivered_in_batches)
{
    script_start(script, NULL);
    for (int i = 0; i < 3000; i++)
        sample_at(0);
    cr_expect(dispatcher_deliver(recorder, SCRIPT_START_NS + NS_PER_S));
    cr_expect_gt(recorder->order.bytes, 0);
    cr_expect_not(dispatcher_deliver(recorder, SCRIPT_START_NS + NS_PER_S));
    cr_expect_eq(recorder->order.bytes, 0);
}

static void catch_up(UNUSED uint64_t now_ns, UNUSED void *context)
{
    recorder_catch_up(recorder);
}

Test(dispatcher, catching_up_delivers_all_up_to_the_present)
{
    recorder_add_timer(recorder, 10 * MS, catch_up, NULL);
    start_logging();
    sample_at(10);
    sample_at(11);
    script_advance(script, 15 * MS);
    expect_calls("10 ");
}

Test(dispatcher, timers_count_from_the_start)
{
    recorder_add_timer(recorder, 20 * MS, log_timer, "a");
    recorder_add_timer(recorder, 30 * MS, log_timer, "b");
    script_start(script, NULL);
    script_advance(script, 79 * MS);
    expect_calls("a20 b30 a40 a60 b60 ");
}

Test(dispatcher, missed_ticks_are_skipped_and_the_phase_is_kept)
{
    recorder_add_timer(recorder, 10 * MS, log_timer, "");
    script_start(script, NULL);
    script->now_ns += 35 * MS; /* the driver was held up */
    script_advance(script, 15 * MS);
    expect_calls("35 40 50 ");
}

Test(dispatcher, an_alarm_replaces_the_one_before_and_rings_once)
{
    script_start(script, NULL);
    recorder_set_alarm(recorder, SCRIPT_START_NS + 5 * MS, log_timer, "first");
    recorder_set_alarm(recorder, SCRIPT_START_NS + 7 * MS, log_timer, "second");
    script_advance(script, NS_PER_S);
    expect_calls("second7 ");
    cr_expect_eq(dispatcher_next_due_ns(recorder), UINT64_MAX);
}

static void ring_again(uint64_t now_ns, void *label)
{
    log_timer(now_ns, label);
    recorder_set_alarm(recorder, now_ns + 4 * MS, ring_again, label);
}

Test(dispatcher, an_alarm_may_set_the_next)
{
    script_start(script, NULL);
    ring_again(recorder_now_ns(recorder), "");
    script_advance(script, 10 * MS);
    expect_calls("0 4 8 ");
}

static void log_name(const struct record *record, UNUSED void *context)
{
    text_printf(&calls, "%s ", recorder_thread_name(recorder, record->tid));
}

Test(dispatcher, a_thread_has_the_name_of_the_time_of_its_record)
{
    recorder_add_sink(recorder, log_name, NULL);
    script_start(script, NULL);
    script_thread(script, SCRIPT_PID, "parent");
    emit_at(3, (struct record){.kind = RECORD_COMM, .tid = 2, .comm.name = "worker"});
    emit_at(2, (struct record){.kind = RECORD_FORK, .tid = 2, .fork.parent_tid = SCRIPT_PID});
    emit_at(1, (struct record){.kind = RECORD_SAMPLE, .tid = 2});
    script_end(script);
    expect_calls("parent [unknown] parent worker ");
}

Test(dispatcher, a_name_outlasts_its_thread_but_not_for_ever)
{
    script_start(script, NULL);
    script_thread(script, SCRIPT_PID + 1, "first");
    script_thread(script, SCRIPT_PID + 2, "second");
    script_exit(script, SCRIPT_PID + 1);
    script_advance(script, 2 * NS_PER_S);
    script_exit(script, SCRIPT_PID + 2);
    script_end(script);
    cr_expect_str_eq(recorder_thread_name(recorder, SCRIPT_PID + 1), "[unknown]");
    cr_expect_str_eq(recorder_thread_name(recorder, SCRIPT_PID + 2), "second");
}

Test(dispatcher, losses_add_up_and_those_of_tasks_get_a_note)
{
    script_start(script, NULL);
    emit_at(1, (struct record){.kind = RECORD_LOST, .lost.count = 1000});
    emit_at(2, (struct record){.kind = RECORD_LOST, .lost.count = 234});
    script_end(script);
    cr_assert_eq(script->notes.lines.count, 1);
    cr_expect(has_prefix(script->notes.lines.items[0], "Lost: 1,234 records of new threads"));
}
