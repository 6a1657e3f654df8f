/* Stores the intervals that the program's marks describe. */
#include "capture/models.h"
#include "models/offcpu/request_tracker.h"
#include "recorder/marks/source.h"

struct request_collector {
    struct capture *capture;
    const struct source *marks;
    struct request_tracker tracker;
};

static uint32_t thread_id(int32_t pid, int32_t tid, void *context)
{
    return capture_thread(((struct request_collector *)context)->capture, pid, tid);
}

static void store(const struct request_interval *interval, void *context)
{
    struct stored_interval row = {.thread = interval->thread,
                                  .id_high = interval->id.high,
                                  .id_low = interval->id.low,
                                  .begin_ns = interval->begin_ns,
                                  .end_ns = interval->end_ns,
                                  .cut = interval->cut};
    recording_add_interval(capture_writer(((struct request_collector *)context)->capture), &row);
}

static void on_record(const struct record *record, void *context)
{
    struct request_collector *collector = context;
    if (record->kind != RECORD_GAP || record->source == collector->marks)
        request_tracker_add(&collector->tracker, record);
}

static void finish(void *context)
{
    struct request_collector *collector = context;
    struct recorder *recorder = capture_recorder(collector->capture);
    uint64_t lost = collector->marks->lost, strays = collector->tracker.stray_ends;
    request_tracker_finish(&collector->tracker, recorder_result(recorder)->end_ns);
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
    request_tracker_free(&((struct request_collector *)context)->tracker);
    free(context);
}

const struct source *capture_requests(struct capture *capture, const struct source *marks)
{
    struct recorder *recorder = capture_recorder(capture);
    struct request_collector *collector = xmalloc(sizeof *collector);
    *collector = (struct request_collector){
        .capture = capture,
        .marks = marks ?: marks_source_add(recorder),
        .tracker = {.thread_id = thread_id,
                    .ended = store,
                    .context = collector,
                    .tasks_polled = !target_uses_perf(recorder_target(recorder)->spec)}};
    struct stream stream = {.name = STREAM_REQUESTS,
                            .event = "cst:request",
                            .source = collector->marks->name,
                            .unit = "nanoseconds",
                            .exact = true};
    capture_follow_source(capture, capture_add_stream(capture, stream), collector->marks);
    recorder_add_sink(recorder, on_record, collector);
    capture_add_collector(
        capture, (struct collector){.finish = finish, .free = release, .context = collector});
    return collector->marks;
}
