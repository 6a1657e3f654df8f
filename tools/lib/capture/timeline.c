/* Stores the entries of a timeline as events, with the fields that its JSON lines have. */
#include "capture/models.h"
#include "models/trace/entry_fields.h"
#include "models/trace/timeline_format.h"

struct event_collector {
    struct capture *capture;
    struct text fields;
};

static void store(const struct timeline_entry *entry, void *context)
{
    struct event_collector *collector = context;
    struct field_value duration = entry_duration(entry);
    text_truncate(&collector->fields, 0);
    timeline_format_fields(&collector->fields, entry);
    struct stored_event row = {.thread = capture_thread(collector->capture, entry->pid, entry->tid),
                               .time_ns = entry->time_ns,
                               .duration_ns =
                                   duration.type == VALUE_NONE ? -1 : (int64_t)duration.number,
                               .cpu = entry->cpu,
                               .name = entry->event,
                               .fields = text_string(&collector->fields),
                               .stack = entry->stack};
    recording_add_event(capture_writer(collector->capture), &row);
}

static void release(void *context)
{
    text_free(&((struct event_collector *)context)->fields);
    free(context);
}

void capture_timeline(struct capture *capture, struct timeline *timeline)
{
    const struct source *marks = timeline_mark_source(timeline);
    const struct source *sources[] = {timeline_event_source(timeline), timeline_switches(timeline),
                                      marks};
    const struct source *first = sources[0] ?: sources[1] ?: marks;
    struct stream *stream =
        capture_add_stream(capture, (struct stream){.name = STREAM_EVENTS,
                                                    .event = "trace",
                                                    .source = first ? first->name : "none",
                                                    .unit = "events",
                                                    .exact = true});
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++)
        if (sources[i])
            capture_follow_source(capture, stream, sources[i]);

    struct event_collector *collector = xmalloc(sizeof *collector);
    *collector = (struct event_collector){.capture = capture};
    timeline_add_listener(timeline, store, collector);
    capture_add_collector(capture, (struct collector){.free = release, .context = collector});

    if (marks)
        capture_requests(capture, marks);
    if (timeline_waits(timeline))
        capture_waits(capture, timeline_waits(timeline), marks);
}
