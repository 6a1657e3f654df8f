/* Pairing the ends of spans with their beginnings. */
#include <criterion/criterion.h>

#include "models/trace/spans.h"

static struct span_tracker tracker;

/* Returns the duration that the mark ends, or -1. */
static int64_t mark(int32_t tid, uint64_t time_ns, enum mark_kind kind, const char *name)
{
    struct record record = {
        .kind = RECORD_MARK, .tid = tid, .time_ns = time_ns, .mark = {kind, 0, 17, name}};
    uint64_t start_ns;
    bool known = spans_began(&tracker, &record, &start_ns);
    spans_add(&tracker, &record);
    return known ? (int64_t)(time_ns - start_ns) : -1;
}

static void release(void)
{
    spans_free(&tracker);
}

TestSuite(spans, .fini = release);

Test(spans, nest_within_a_thread)
{
    mark(1, 0, MARK_REQUEST_BEGIN, NULL);
    mark(1, 10, MARK_SPAN_BEGIN, "outer");
    mark(1, 20, MARK_SPAN_BEGIN, "inner");
    cr_assert_eq(mark(2, 25, MARK_SPAN_END, NULL), -1);
    cr_assert_str_eq(spans_context(&tracker, 1).span, "inner");
    cr_assert_eq(mark(1, 30, MARK_SPAN_END, NULL), 10);
    cr_assert_str_eq(spans_context(&tracker, 1).span, "outer");
    cr_assert_eq(spans_context(&tracker, 1).request.low, 17);
    cr_assert_eq(mark(1, 40, MARK_SPAN_END, NULL), 30);
    cr_assert_eq(mark(1, 50, MARK_REQUEST_END, NULL), 50);
    cr_assert_eq(mark(1, 60, MARK_REQUEST_END, NULL), -1);
}

Test(spans, a_gap_or_an_exit_forgets_only_its_thread)
{
    for (int32_t tid = 1; tid <= 3; tid++)
        mark(tid, 10, MARK_SPAN_BEGIN, "a");
    spans_add(&tracker, &(struct record){.kind = RECORD_GAP, .tid = 1, .gap = {20}});
    spans_add(&tracker, &(struct record){.kind = RECORD_EXIT, .tid = 2});
    cr_assert_eq(mark(1, 30, MARK_SPAN_END, NULL), -1);
    cr_assert_eq(mark(2, 30, MARK_SPAN_END, NULL), -1);
    cr_assert_eq(mark(3, 30, MARK_SPAN_END, NULL), 20);
}

Test(spans, those_too_deep_to_keep_do_not_shift_the_others)
{
    for (uint64_t depth = 0; depth < SPAN_DEPTH_MAX + 5; depth++)
        mark(1, depth, MARK_SPAN_BEGIN, "a");
    for (int i = 0; i < 5; i++)
        cr_assert_eq(mark(1, 1000, MARK_SPAN_END, NULL), -1);
    cr_assert_eq(mark(1, 1000, MARK_SPAN_END, NULL), 1000 - (SPAN_DEPTH_MAX - 1));
}
