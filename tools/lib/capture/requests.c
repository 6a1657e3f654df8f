/* Stores the stretches that the program's marks describe. */
#include "capture/models.h"
#include "recorder/marks/source.h"

struct request_meter {
    struct capture *capture;
    const struct source *marks;
    bool tasks_exact; /* polling may find a new thread only after its first marks */
    struct stretch_tracker tracker;
};

static uint32_t thread_id(int32_t pid, int32_t tid, void *context)
{
    return capture_thread(((struct request_meter *)context)->capture, pid, tid);
}

static void store(const struct stored_stretch *stretch, void *context)
{
    recording_add_stretch(capture_writer(((struct request_meter *)context)->capture), stretch);
}

static void on_record(const struct record *record, void *context)
{
    struct request_meter *meter = context;
    bool is_start = record->kind == RECORD_FORK || record->kind == RECORD_COMM;
    if (record->source == meter->marks || record->kind == RECORD_EXIT ||
        (is_start && meter->tasks_exact))
        stretch_tracker_add(&meter->tracker, record);
}

static void finish(void *context)
{
    struct request_meter *meter = context;
    struct recorder *recorder = capture_recorder(meter->capture);
    uint64_t lost = meter->marks->lost, strays = meter->tracker.stray_ends;
    stretch_tracker_finish(&meter->tracker, recorder_result(recorder)->end_ns);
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
    stretch_tracker_free(&((struct request_meter *)context)->tracker);
    free(context);
}

const struct stretch_tracker *capture_requests(struct capture *capture, const struct source *marks)
{
    struct recorder *recorder = capture_recorder(capture);
    struct request_meter *meter = xmalloc(sizeof *meter);
    *meter = (struct request_meter){
        .capture = capture,
        .marks = marks ?: marks_source_add(recorder),
        .tasks_exact = target_uses_perf(recorder_target(recorder)->spec),
        .tracker = {.thread_id = thread_id, .ended = store, .context = meter}};
    struct stream stream = {.name = STREAM_REQUESTS,
                            .event = "cst:request",
                            .source = meter->marks->name,
                            .unit = "nanoseconds",
                            .exact = true};
    capture_follow_source(capture, capture_add_stream(capture, stream), meter->marks);
    recorder_add_sink(recorder, on_record, meter);
    capture_add_meter(capture, (struct meter){.finish = finish, .free = release, .context = meter});
    return &meter->tracker;
}
