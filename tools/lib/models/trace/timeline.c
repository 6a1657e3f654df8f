/* Adds the sources of a trace, and sums up what they lost.
 *
 * Events and switches have separate rings, so a flood of events cannot hide a stall, and each
 * count of losses has one meaning. */
#include "models/trace/timeline.h"

#include "base/clock.h"
#include "models/trace/timeline_state.h"
#include "recorder/marks/source.h"
#include "recorder/perf/stream.h"
#include "recorder/procfs/switches.h"

enum {
    EVENT_RING_BYTES = 16 << 20,
    STACK_RING_BYTES = 64 << 20,
    EVENTS_WITH_STACKS_HZ = 80000,     /* expected, which decides how much of each is copied */
    DETAILED_WAIT_NS = 20 * NS_PER_MS, /* where no stall threshold says */
};

static void on_wait(const struct wait *wait, void *context)
{
    stalls_add_wait(&((struct timeline *)context)->stalls, wait);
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
    timeline->events = options->event_source;
    if (options->event_count && !timeline->events)
        add_events(timeline);
    if (options->marks || options->spans || options->requests || options->stall_threshold_ns)
        timeline->marks = marks_source_add(recorder);
    if (timeline->waits)
        waits_follow_requests(timeline->waits, timeline->marks);
    recorder_on_start(recorder, on_start, timeline);
}

struct timeline *timeline_attach(struct recorder *recorder, const struct timeline_options *options)
{
    struct timeline *timeline = xmalloc(sizeof *timeline);
    *timeline = (struct timeline){.recorder = recorder,
                                  .options = *options,
                                  .stalls = {.threshold_ns = options->stall_threshold_ns,
                                             .found = timeline_route_stall,
                                             .context = timeline}};
    timeline_events_prepare(timeline);
    add_sources(timeline);
    recorder_add_sink(recorder, timeline_route_record, timeline);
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
    pairs_finish(&timeline->pairs);
    timeline_route_missed_switches(timeline);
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
    /* Marks can be lost in several ways, and their source has said in which. */
    uint64_t lost_marks = timeline->marks ? timeline->marks->lost : 0;
    timeline->totals.marks_read += lost_marks;
    if (lost_marks)
        notes_add(recorder_notes(timeline->recorder),
                  "Lost: %s mark%s. A span that overlaps a loss has no duration.",
                  with_commas(lost_marks).text, plural(lost_marks));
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
