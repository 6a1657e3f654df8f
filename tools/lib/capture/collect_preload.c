#include "capture/collect_preload.h"

#include <errno.h>

#include "capture/collect_stream.h"
#include "capture/collectors.h"

static const struct {
    const char *stream, *event;
} names[] = {
    [PRELOAD_ALLOCATED] = {STREAM_ALLOCATED, "malloc"},
    [PRELOAD_SENT] = {STREAM_SENT, "send"},
    [PRELOAD_RECEIVED] = {STREAM_RECEIVED, "recv"},
};

static void take_record(const struct record *record, void *context)
{
    struct byte_stream *bytes = context;
    if (record->source != bytes->source || record->kind != RECORD_SAMPLE)
        return;
    enum unwind_end end;
    struct sample sample = {.time_ns = record->time_ns,
                            .pid = record->pid,
                            .tid = record->tid,
                            .weight = record->sample.weight,
                            .stack = stacks_intern(capture_stacks(bytes->capture), record, &end)};
    byte_stream_add(bytes, &sample, end != UNWIND_WHOLE);
}

static void finish(void *context)
{
    struct byte_stream *bytes = context;
    const char *why_not = preload_source_unmeasured(bytes->source);
    if (why_not)
        notes_add(byte_stream_notes(bytes), "%s", why_not);
    else
        byte_stream_open(bytes);
}

int capture_preloaded(struct capture *capture, enum preload_metric metric, struct error *error)
{
    struct recorder *recorder = capture_recorder(capture);
    const struct source *source = preload_source_add(recorder, metric, error);
    if (!source)
        return -1;
    struct byte_stream *collector = xmalloc(sizeof *collector);
    *collector =
        byte_stream_make(capture, names[metric].stream, names[metric].event, source, false);
    recorder_add_sink(recorder, take_record, collector);
    capture_add_collector(capture,
                          (struct collector){.finish = finish, .free = free, .context = collector});
    return 0;
}

int capture_allocated(struct capture *capture, struct error *error)
{
    if (!target_is_launched(recorder_target(capture_recorder(capture))->spec))
        return error_set(
            error, ENOTSUP,
            "allocated bytes need a command that cst starts: in a running process "
            "they would take a probe on malloc, which costs microseconds for each call");
    return capture_preloaded(capture, PRELOAD_ALLOCATED, error);
}
