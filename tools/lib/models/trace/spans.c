/* Keeps a stack of open spans for each thread. */
#include "models/trace/spans.h"

#include "base/memory.h"
#include "base/text.h"

struct open_span {
    struct text name; /* its memory serves the next span at this depth */
    uint64_t start_ns;
};

struct thread {
    VECTOR(struct open_span) spans;
    uint32_t depth;
    uint64_t gap_until_ns;
};

static void thread_free(void *value)
{
    struct thread *thread = value;
    if (!thread)
        return;
    vector_each (span, &thread->spans)
        text_free(&span->name);
    vector_free(&thread->spans);
    free(thread);
}

static struct thread *thread_of(struct span_tracker *tracker, int32_t tid)
{
    return idmap_ensure(&tracker->threads, (uint64_t)tid, sizeof(struct thread));
}

static const struct open_span *innermost(const struct thread *thread)
{
    bool kept = thread->depth > 0 && thread->depth <= SPAN_DEPTH_MAX;
    return kept ? &thread->spans.items[thread->depth - 1] : NULL;
}

static void begin_span(struct thread *thread, const struct record *record)
{
    size_t index = thread->depth++;
    if (index >= SPAN_DEPTH_MAX)
        return;
    struct open_span *span = vector_at(&thread->spans, index);
    text_truncate(&span->name, 0);
    text_add(&span->name, record->mark.name ? record->mark.name : "");
    span->start_ns = record->time_ns;
}

static void add_mark(struct span_tracker *tracker, const struct record *record)
{
    struct thread *thread = thread_of(tracker, record->tid);
    if (record->time_ns < thread->gap_until_ns || record->time_ns < tracker->gap_until_ns)
        return;
    if (record->mark.kind == MARK_SPAN_BEGIN)
        begin_span(thread, record);
    else if (record->mark.kind == MARK_SPAN_END && thread->depth > 0)
        thread->depth--;
}

static void add_gap(struct span_tracker *tracker, const struct record *record)
{
    uint64_t *until_ns = &tracker->gap_until_ns;
    if (record->tid > 0) {
        struct thread *thread = thread_of(tracker, record->tid);
        thread->depth = 0;
        until_ns = &thread->gap_until_ns;
    } else {
        idmap_free(&tracker->threads, thread_free);
    }
    if (record->gap.until_ns > *until_ns)
        *until_ns = record->gap.until_ns;
}

void spans_add(struct span_tracker *tracker, const struct record *record)
{
    request_tracker_add(&tracker->requests, record);
    if (record->kind == RECORD_MARK)
        add_mark(tracker, record);
    else if (record->kind == RECORD_GAP)
        add_gap(tracker, record);
    else if (record->kind == RECORD_EXIT)
        thread_free(idmap_remove(&tracker->threads, (uint64_t)record->tid));
}

struct span_context spans_context(const struct span_tracker *tracker, int32_t tid)
{
    const struct thread *thread = idmap_get(&tracker->threads, (uint64_t)tid);
    if (!thread)
        return (struct span_context){0};
    const struct open_span *span = innermost(thread);
    const struct request_interval *request = request_tracker_current(&tracker->requests, tid);
    return (struct span_context){.span = span ? text_string(&span->name) : NULL,
                                 .depth = thread->depth,
                                 .in_request = request != NULL,
                                 .request = request ? request->id : (struct request_id){0}};
}

bool spans_began(const struct span_tracker *tracker, const struct record *end, uint64_t *start_ns)
{
    const struct thread *thread = idmap_get(&tracker->threads, (uint64_t)end->tid);
    const struct request_interval *request = request_tracker_current(&tracker->requests, end->tid);
    if (request && end->mark.kind == MARK_REQUEST_END)
        *start_ns = request->begin_ns;
    else if (thread && end->mark.kind == MARK_SPAN_END && innermost(thread))
        *start_ns = innermost(thread)->start_ns;
    else
        return false;
    return true;
}

void spans_free(struct span_tracker *tracker)
{
    idmap_free(&tracker->threads, thread_free);
    request_tracker_free(&tracker->requests);
    tracker->gap_until_ns = 0;
}
