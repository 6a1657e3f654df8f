/* Adds the sources of a trace, and routes their records: through spans and stalls, into entries.
 *
 * Events and switches have separate rings, so a flood of events cannot hide a stall, and each
 * count of losses has one meaning. */
#include "analysis/timeline.h"

#include "analysis/entry_fields.h"
#include "analysis/timeline_state.h"
#include "base/clock.h"
#include "recorder/marks_source.h"
#include "recorder/perf_stream.h"
#include "recorder/proc_switches.h"

enum {
    EVENT_RING_BYTES = 16 << 20,
    STACK_RING_BYTES = 64 << 20,
    EVENTS_WITH_STACKS_HZ = 80000,     /* expected, which decides how much of each is copied */
    DETAILED_WAIT_NS = 20 * NS_PER_MS, /* where no stall threshold says */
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

enum stall_state timeline_switch_state(const struct record *record)
{
    if (!record->context_switch.out)
        return STALL_RUNNING;
    return record->context_switch.preempted ? STALL_RUNNABLE : STALL_BLOCKED;
}

void timeline_deliver(struct timeline *timeline, struct timeline_entry *entry,
                      const struct filter *filter)
{
    if (!entry->event)
        entry->event = entry_kind_name(entry->kind);
    if (entry->kind == ENTRY_SWITCH || (entry->kind == ENTRY_STALL && entry->stall.wait))
        entry->resolution_ns = switches_resolution_ns(timeline->switches);
    if (entry->tid > 0)
        entry->comm = recorder_thread_name(timeline->recorder, entry->tid);
    if (filter && !filter_matches(filter, entry_field, entry)) {
        timeline->totals.filtered_out++;
        return;
    }
    if (entry->stack != EMPTY_STACK)
        stacks_name(timeline->stacks, entry->stack);
    entry->table = timeline->stacks ? stacks_table(timeline->stacks) : NULL;
    timeline->totals.entries[entry->kind]++;
    vector_each (listener, &timeline->listeners)
        listener->function(entry, listener->context);
}

struct timeline_entry timeline_entry_of(enum entry_kind kind, const struct record *record)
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
    timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static void on_wait(const struct wait *wait, void *context)
{
    stalls_add_wait(&((struct timeline *)context)->stalls, wait);
}

static void on_switch(struct timeline *timeline, const struct record *record)
{
    if (timeline->options.switches) {
        struct timeline_entry entry = timeline_entry_of(ENTRY_SWITCH, record);
        timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
    }
}

static void on_gap(struct timeline *timeline, const struct record *record)
{
    if (record->source == timeline->switches) {
        stalls_add(&timeline->stalls, record);
    } else if (record->source == timeline->marks) {
        stalls_add_mark_gap(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    } else {
        pairs_add(&timeline->pairs, record);
    }
}

static void on_lost(struct timeline *timeline, const struct record *record)
{
    struct timeline_entry entry = timeline_entry_of(ENTRY_LOST, record);
    entry.lost.count = record->lost.count;
    entry.lost.what = record->source == timeline->events     ? "events"
                      : record->source == timeline->switches ? "switches"
                                                             : "marks";
    timeline->totals.lost += record->lost.count;
    timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static void on_record(const struct record *record, void *context)
{
    struct timeline *timeline = context;
    const struct source *source = record->source;
    if (record->kind == RECORD_EXIT || record->kind == RECORD_COMM)
        pairs_add(&timeline->pairs, record);
    if (record->kind == RECORD_EXIT) {
        stalls_add(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    }
    if (!source ||
        (source != timeline->events && source != timeline->switches && source != timeline->marks))
        return;

    if (record->kind == RECORD_SAMPLE)
        timeline_events_add(timeline, record);
    else if (record->kind == RECORD_SWITCH)
        on_switch(timeline, record);
    else if (record->kind == RECORD_MARK)
        timeline_marks_add(timeline, record);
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
    pairs_free(&timeline->pairs);
    timeline->totals = (struct timeline_totals){0};
    timeline->stalls.start_ns = clock_now_ns();
}

static void add_waits(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct waits_options wanted = {.sure_ns = options->stall_threshold_ns ?: DETAILED_WAIT_NS,
                                   .running_stacks = true,
                                   .wakers = true};
    timeline->waits = options->waits ?: waits_attach(timeline->recorder, timeline->stacks, &wanted);
    timeline->switches = waits_switches(timeline->waits);
    if (options->stall_threshold_ns)
        waits_add_listener(timeline->waits, on_wait, timeline);
}

static void add_events(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct perf_stream_options stream = {.events = options->events,
                                         .event_count = options->event_count,
                                         .period = 1,
                                         .ring_bytes = EVENT_RING_BYTES};
    if (options->event_stacks) {
        stream.capture = CAPTURE_BOTH;
        stream.expected_hz = EVENTS_WITH_STACKS_HZ;
        stream.ring_bytes = STACK_RING_BYTES;
    }
    timeline->events = perf_stream_add(timeline->recorder, &stream);
}

static void add_sources(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct recorder *recorder = timeline->recorder;
    recorder_follow_tasks(recorder, false);
    if (options->stall_threshold_ns || options->all_waits || options->event_stacks)
        timeline->stacks = options->stacks ?: stacks_new(recorder);
    if (options->stall_threshold_ns || options->all_waits)
        add_waits(timeline);
    else if (options->switches)
        timeline->switches = switches_add(recorder);
    if (options->event_count)
        add_events(timeline);
    if (options->marks || options->spans || options->requests || options->stall_threshold_ns)
        timeline->marks = marks_source_add(recorder);
    recorder_on_start(recorder, on_start, timeline);
}

struct timeline *timeline_attach(struct recorder *recorder, const struct timeline_options *options)
{
    struct timeline *timeline = xmalloc(sizeof *timeline);
    *timeline = (struct timeline){.recorder = recorder,
                                  .options = *options,
                                  .stalls = {.threshold_ns = options->stall_threshold_ns,
                                             .found = on_stall,
                                             .context = timeline}};
    timeline_events_prepare(timeline);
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

/* Polling learns from the kernel's counts how many switches it did not see. */
static void add_missed_switches(struct timeline *timeline)
{
    struct record missed = {.kind = RECORD_LOST,
                            .pid = -1,
                            .tid = -1,
                            .cpu = -1,
                            .time_ns = recorder_result(timeline->recorder)->end_ns,
                            .source = timeline->switches,
                            .lost.count = switches_missed(timeline->switches)};
    if (timeline->options.switches && missed.lost.count)
        on_lost(timeline, &missed);
}

void timeline_finish(struct timeline *timeline)
{
    pairs_finish(&timeline->pairs);
    add_missed_switches(timeline);
    if (timeline->waits)
        waits_finish(timeline->waits);
    stalls_finish(&timeline->stalls, recorder_result(timeline->recorder)->end_ns);
    if (timeline->stacks && !timeline->options.stacks)
        stacks_name_all(timeline->stacks);
    note_loss(timeline, timeline->events, "events",
              timeline->options.event_stacks
                  ? "Stacks fill the buffer fast: ask for fewer events, or leave out -g."
                  : "Ask for fewer, or write them to a file.");
    note_loss(timeline, timeline->switches, "context switches",
              "A wait that overlaps a loss is not measured.");
    note_loss(timeline, timeline->marks, "marks", "A span that overlaps a loss has no duration.");
}

const struct source *timeline_switches(const struct timeline *timeline)
{
    return timeline->switches;
}

const struct source *timeline_event_source(const struct timeline *timeline)
{
    return timeline->events;
}

const struct source *timeline_mark_source(const struct timeline *timeline)
{
    return timeline->marks;
}

struct stacks *timeline_stacks(const struct timeline *timeline)
{
    return timeline->stacks;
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
    timeline_events_free(timeline);
    if (!timeline->options.waits)
        waits_free(timeline->waits);
    if (!timeline->options.stacks)
        stacks_free(timeline->stacks);
    spans_free(&timeline->spans);
    stalls_free(&timeline->stalls);
    vector_free(&timeline->listeners);
    free(timeline);
}
