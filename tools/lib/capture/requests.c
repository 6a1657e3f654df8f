/* Stores the stretches that the program's marks describe. */
#include "capture/models.h"
#include "recorder/marks/source.h"

struct request_collector {
    struct capture *capture;
    const struct source *marks;
    bool tasks_exact; /* polling may find a new thread only after its first marks */
    struct interval_tracker tracker;
};

static uint32_t thread_id(int32_t pid, int32_t tid, void *context)
{
    return capture_thread(((struct request_collector *)context)->capture, pid, tid);
}

static void store(const struct stored_interval *interval, void *context)
{
    recording_add_interval(capture_writer(((struct request_collector *)context)->capture),
                           interval);
}

static void on_record(const struct record *record, void *context)
{
    struct request_collector *collector = context;
    bool is_start = record->kind == RECORD_FORK || record->kind == RECORD_COMM;
    if (record->source == collector->marks || record->kind == RECORD_EXIT ||
        (is_start && collector->tasks_exact))
        interval_tracker_add(&collector->tracker, record);
}

static void finish(void *context)
{
    struct request_collector *collector = context;
    struct recorder *recorder = capture_recorder(collector->capture);
    uint64_t lost = collector->marks->lost, strays = collector->tracker.stray_ends;
    interval_tracker_finish(&collector->tracker, recorder_result(recorder)->end_ns);
    if (!target_uses_perf(recorder_target(recorder)->spec))
        notes_add(
            recorder_notes(recorder),
            "Without perf_event, a sample stops the request that it hits. A selection of slow "
            "requests therefore favours sampled ones, and overstates their CPU time.");
    if (lost)
        notes_add(recorder_notes(recorder),
                  "Lost: %s mark%s. The time around a loss belongs to no request.",
                  with_commas(lost).text, plural(lost));
    if (strays)
        notes_add(recorder_notes(recorder),
                  "Not seen: the begin for %s call%s of cst_request_end. That work belongs to no "
                  "request.",
                  with_commas(strays).text, plural(strays));
}

static void release(void *context)
{
    interval_tracker_free(&((struct request_collector *)context)->tracker);
    free(context);
}

const struct interval_tracker *capture_requests(struct capture *capture, const struct source *marks)
{
    struct recorder *recorder = capture_recorder(capture);
    struct request_collector *collector = xmalloc(sizeof *collector);
    *collector = (struct request_collector){
        .capture = capture,
        .marks = marks ?: marks_source_add(recorder),
        .tasks_exact = target_uses_perf(recorder_target(recorder)->spec),
        .tracker = {.thread_id = thread_id, .ended = store, .context = collector}};
    struct stream stream = {.name = STREAM_REQUESTS,
                            .event = "cst:request",
                            .source = collector->marks->name,
                            .unit = "nanoseconds",
                            .exact = true};
    capture_follow_source(capture, capture_add_stream(capture, stream), collector->marks);
    recorder_add_sink(recorder, on_record, collector);
    capture_add_collector(
        capture, (struct collector){.finish = finish, .free = release, .context = collector});
    return &collector->tracker;
}
