/* Makes entries of the marks, spans and requests of cst.h. */
#include "models/trace/timeline_state.h"

/* Whether the thread, which is at `before`, is in a span or a request after this mark. */
static bool is_inside_after(struct span_context before, enum mark_kind kind)
{
    if (kind == MARK_SPAN_END)
        return before.in_request || before.depth > 1;
    return kind != MARK_REQUEST_END || before.depth > 0;
}

static void on_boundary(struct timeline *timeline, const struct record *record)
{
    enum mark_kind kind = record->mark.kind;
    bool is_span = kind == MARK_SPAN_BEGIN || kind == MARK_SPAN_END;
    struct timeline_entry entry = timeline_entry_of(is_span ? ENTRY_SPAN : ENTRY_REQUEST, record);
    entry.context = spans_context(&timeline->spans, record->tid);
    if (timeline->options.stall_threshold_ns)
        stalls_add_boundary(&timeline->stalls, record, is_inside_after(entry.context, kind));
    if (!(is_span ? timeline->options.spans : timeline->options.requests))
        return;

    uint64_t start_ns;
    if (kind == MARK_SPAN_BEGIN) {
        entry.context.span = record->mark.name;
        entry.context.depth++;
    } else if (kind == MARK_REQUEST_BEGIN) {
        entry.context.in_request = true;
        entry.context.request = (struct request_id){record->mark.id_high, record->mark.id_low};
    } else {
        entry.boundary.end = true;
        entry.boundary.duration_known = spans_began(&timeline->spans, record, &start_ns);
        if (entry.boundary.duration_known)
            entry.boundary.duration_ns = record->time_ns - start_ns;
    }
    timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

void timeline_marks_add(struct timeline *timeline, const struct record *record)
{
    timeline->totals.marks_read++;
    if (record->mark.kind != MARK_POINT) {
        on_boundary(timeline, record);
        spans_add(&timeline->spans, record);
    } else if (timeline->options.marks) {
        struct timeline_entry entry = timeline_entry_of(ENTRY_MARK, record);
        entry.context = spans_context(&timeline->spans, record->tid);
        timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
    }
}
