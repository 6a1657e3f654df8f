/* Adds the sources of a trace, and routes their records: through spans and stalls, into entries.
 *
 * Events and switches have separate rings, so a flood of events cannot hide a stall, and each
 * count of losses has one meaning. */
#include "analysis/timeline.h"

#include "base/clock.h"
#include "core/trace_fields.h"
#include "recorder/marks_source.h"
#include "recorder/perf_stream.h"

enum {
    EVENT_RING_BYTES = 16 << 20,
    SWITCH_RING_BYTES = 2 << 20,
    DETAILED_WAIT_NS = 20 * NS_PER_MS, /* where no stall threshold says */
};

struct listener {
    timeline_listener *function;
    void *context;
};

struct timeline {
    struct recorder *recorder;
    struct timeline_options options;
    const struct source *events, *switches, *marks; /* each NULL unless it is needed */
    struct idmap fields;                            /* struct trace_fields, by tracepoint id */
    struct stacks *stacks;                          /* likewise */
    struct waits *waits;
    struct span_tracker spans;
    struct stall_finder stalls;
    struct timeline_totals totals;
    VECTOR(struct listener) listeners;
};

const char *entry_kind_name(enum entry_kind kind)
{
    static const char *const names[ENTRY_KIND_COUNT] = {
        [ENTRY_SWITCH] = "cst:switch", [ENTRY_MARK] = "cst:mark",
        [ENTRY_SPAN] = "cst:span",     [ENTRY_REQUEST] = "cst:request",
        [ENTRY_STALL] = "stall",       [ENTRY_LOST] = "lost",
        [ENTRY_CALL] = "call"};
    return names[kind];
}

static void deliver(struct timeline *timeline, struct timeline_entry *entry)
{
    if (!entry->event)
        entry->event = entry_kind_name(entry->kind);
    if (entry->tid > 0)
        entry->comm = recorder_thread_name(timeline->recorder, entry->tid);
    entry->table = timeline->stacks ? stacks_table(timeline->stacks) : NULL;
    timeline->totals.entries[entry->kind]++;
    vector_each (listener, &timeline->listeners)
        listener->function(entry, listener->context);
}

static struct timeline_entry entry_of(enum entry_kind kind, const struct record *record)
{
    return (struct timeline_entry){.kind = kind,
                                   .time_ns = record->time_ns,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .cpu = record->cpu,
                                   .record = record};
}

static void on_stall(const struct stall *stall, void *context)
{
    struct timeline *timeline = context;
    struct timeline_entry entry = {.kind = ENTRY_STALL,
                                   .time_ns = stall->start_ns,
                                   .pid = stall->pid,
                                   .tid = stall->tid,
                                   .cpu = stall->cpu,
                                   .context = spans_context(&timeline->spans, stall->tid),
                                   .stall = *stall};
    if (stall->wait) {
        entry.stall.idle = idle_judge(stall->wait, entry.context.in_request);
        entry.stack = stall->wait->detail ? stall->wait->detail->stack : EMPTY_STACK;
    } else {
        entry.stall.idle =
            (struct idle_verdict){.known = true, .reason = "inside a span or a request"};
        entry.stack = waits_running_stack(timeline->waits, stall->tid, stall->start_ns);
    }
    deliver(timeline, &entry);
}

static void on_wait(const struct wait *wait, void *context)
{
    stalls_add_wait(&((struct timeline *)context)->stalls, wait);
}

static void on_event(struct timeline *timeline, const struct record *record)
{
    const struct event *event = record->sample.event;
    struct timeline_entry entry = entry_of(ENTRY_EVENT, record);
    entry.event = event->name;
    if (event->tracepoint)
        entry.fields = idmap_get(&timeline->fields, event->tracepoint->id);
    deliver(timeline, &entry);
}

static void on_switch(struct timeline *timeline, const struct record *record)
{
    if (timeline->options.switches) {
        struct timeline_entry entry = entry_of(ENTRY_SWITCH, record);
        deliver(timeline, &entry);
    }
}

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
    struct timeline_entry entry = entry_of(is_span ? ENTRY_SPAN : ENTRY_REQUEST, record);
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
    deliver(timeline, &entry);
}

static void on_mark(struct timeline *timeline, const struct record *record)
{
    timeline->totals.marks_read++;
    if (record->mark.kind != MARK_POINT) {
        on_boundary(timeline, record);
        spans_add(&timeline->spans, record);
    } else if (timeline->options.marks) {
        struct timeline_entry entry = entry_of(ENTRY_MARK, record);
        entry.context = spans_context(&timeline->spans, record->tid);
        deliver(timeline, &entry);
    }
}

static void on_gap(struct timeline *timeline, const struct record *record)
{
    if (record->source == timeline->switches) {
        stalls_add(&timeline->stalls, record);
    } else if (record->source == timeline->marks) {
        stalls_add_mark_gap(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    }
}

static void on_lost(struct timeline *timeline, const struct record *record)
{
    struct timeline_entry entry = entry_of(ENTRY_LOST, record);
    entry.lost.count = record->lost.count;
    entry.lost.what = record->source == timeline->events     ? "events"
                      : record->source == timeline->switches ? "switches"
                                                             : "marks";
    timeline->totals.lost += record->lost.count;
    deliver(timeline, &entry);
}

static void on_record(const struct record *record, void *context)
{
    struct timeline *timeline = context;
    const struct source *source = record->source;
    if (record->kind == RECORD_EXIT) {
        stalls_add(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    }
    if (!source ||
        (source != timeline->events && source != timeline->switches && source != timeline->marks))
        return;

    if (record->kind == RECORD_SAMPLE)
        on_event(timeline, record);
    else if (record->kind == RECORD_SWITCH)
        on_switch(timeline, record);
    else if (record->kind == RECORD_MARK)
        on_mark(timeline, record);
    else if (record->kind == RECORD_GAP)
        on_gap(timeline, record);
    else if (record->kind == RECORD_LOST)
        on_lost(timeline, record);
}

static void on_start(void *context)
{
    struct timeline *timeline = context;
    spans_free(&timeline->spans);
    stalls_free(&timeline->stalls);
    timeline->totals = (struct timeline_totals){0};
    timeline->stalls.start_ns = clock_now_ns();
}

static void add_waits(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct waits_options wanted = {.sure_ns = options->stall_threshold_ns ?: DETAILED_WAIT_NS,
                                   .running_stacks = true,
                                   .wakers = true};
    timeline->stacks = options->stacks ?: stacks_new(timeline->recorder);
    timeline->waits = options->waits ?: waits_attach(timeline->recorder, timeline->stacks, &wanted);
    timeline->switches = waits_switches(timeline->waits);
    if (options->stall_threshold_ns)
        waits_add_listener(timeline->waits, on_wait, timeline);
}

static void add_sources(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct recorder *recorder = timeline->recorder;
    recorder_follow_tasks(recorder, false);
    if (options->stall_threshold_ns || options->all_waits)
        add_waits(timeline);
    else if (options->switches)
        timeline->switches = perf_stream_add(
            recorder,
            &(struct perf_stream_options){.switches = true, .ring_bytes = SWITCH_RING_BYTES});
    if (options->event_count)
        timeline->events = perf_stream_add(
            recorder, &(struct perf_stream_options){.events = options->events,
                                                    .event_count = options->event_count,
                                                    .period = 1,
                                                    .ring_bytes = EVENT_RING_BYTES});
    if (options->marks || options->spans || options->requests || options->stall_threshold_ns)
        timeline->marks = marks_source_add(recorder);
    recorder_on_start(recorder, on_start, timeline);
}

static void free_fields(void *fields)
{
    trace_fields_free(fields);
}

struct timeline *timeline_attach(struct recorder *recorder, const struct timeline_options *options)
{
    struct timeline *timeline = xmalloc(sizeof *timeline);
    *timeline = (struct timeline){.recorder = recorder,
                                  .options = *options,
                                  .stalls = {.threshold_ns = options->stall_threshold_ns,
                                             .found = on_stall,
                                             .context = timeline}};
    for (size_t i = 0; i < options->event_count; i++) {
        const struct tracepoint *tracepoint = options->events[i].tracepoint;
        if (tracepoint && !idmap_get(&timeline->fields, tracepoint->id))
            idmap_put(&timeline->fields, tracepoint->id, trace_fields_new(tracepoint));
    }
    add_sources(timeline);
    recorder_add_sink(recorder, on_record, timeline);
    return timeline;
}

void timeline_add_listener(struct timeline *timeline, timeline_listener *listener, void *context)
{
    vector_push(&timeline->listeners, (struct listener){listener, context});
}

static void note_loss(struct timeline *timeline, const struct source *source, const char *what,
                      const char *effect)
{
    if (source && source->lost)
        notes_add(recorder_notes(timeline->recorder),
                  "Lost: %s %s, which came faster than cst read them. %s",
                  with_commas(source->lost).text, what, effect);
}

void timeline_finish(struct timeline *timeline)
{
    if (timeline->waits)
        waits_finish(timeline->waits);
    stalls_finish(&timeline->stalls, recorder_result(timeline->recorder)->end_ns);
    if (timeline->stacks && !timeline->options.stacks)
        stacks_name_all(timeline->stacks);
    note_loss(timeline, timeline->events, "events", "Ask for fewer, or write them to a file.");
    note_loss(timeline, timeline->switches, "context switches",
              "A wait that overlaps a loss is not measured.");
    note_loss(timeline, timeline->marks, "marks", "A span that overlaps a loss has no duration.");
}

struct waits *timeline_waits(const struct timeline *timeline)
{
    return timeline->waits;
}

const struct timeline_totals *timeline_totals(const struct timeline *timeline)
{
    return &timeline->totals;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    idmap_free(&timeline->fields, free_fields);
    if (!timeline->options.waits)
        waits_free(timeline->waits);
    if (!timeline->options.stacks)
        stacks_free(timeline->stacks);
    spans_free(&timeline->spans);
    stalls_free(&timeline->stalls);
    vector_free(&timeline->listeners);
    free(timeline);
}
