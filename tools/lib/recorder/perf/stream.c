#include "recorder/perf/stream.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/closer.h"
#include "core/decode.h"
#include "core/perf.h"
#include "recorder/perf/attr.h"
#include "recorder/perf/stream_state.h"

enum {
    DEFAULT_RING_BYTES = 1 << 20
};

static int stream_start(struct source *source, struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    vector_each (ring, &stream->rings.rings)
        ring->last_ns = recorder_result(source->recorder)->start_ns;
    if (stream->layout.enable_on_exec)
        return 0;
    vector_each (fd, &stream->opened.fds)
        if (ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_errno(error, "cannot turn an event on");
    return 0;
}

/* The gap is placed at its beginning, so that a sink learns of it before it pairs two records
 * that have lost ones between them. */
static void emit_gap(struct perf_stream *stream, const struct cpu_ring *ring, uint64_t until_ns)
{
    struct record gap = {.kind = RECORD_GAP, .pid = -1, .tid = -1, .cpu = ring->cpu};
    gap.time_ns = ring->last_ns;
    gap.gap.until_ns = until_ns;
    recorder_emit(&stream->source, &gap);
}

static void emit_loss(struct perf_stream *stream, int cpu, uint64_t time_ns, uint64_t count)
{
    struct record lost = {.kind = RECORD_LOST, .pid = -1, .tid = -1, .cpu = cpu};
    lost.time_ns = time_ns;
    lost.lost.count = count;
    recorder_emit(&stream->source, &lost);
}

static void report_loss(struct perf_stream *stream, struct cpu_ring *ring, uint64_t time_ns)
{
    if (!ring->in_gap)
        emit_gap(stream, ring, time_ns);
    emit_loss(stream, ring->cpu, time_ns, ring->unreported);
    ring->in_gap = false;
    ring->unreported = 0;
}

/* Fills in which event a sample is of. False if it is to be left out. */
static bool identify(const struct perf_stream *stream, uint64_t id, struct record *record)
{
    record->sample.event = stream->options.events;
    if (!(stream->layout.sample_type & PERF_SAMPLE_ID))
        return true;
    const struct origin *origin = idmap_get(&stream->origins, id);
    if (!origin)
        return false;
    record->sample.event = origin->event;
    record->sample.probe_site = origin->probe_site;
    if (stream->options.periods)
        record->sample.weight = stream->options.periods[origin->event - stream->options.events];
    return !origin->event->probe || stream_probes_accept(&stream->probes, origin, record->time_ns);
}

static void take_record(struct perf_stream *stream, struct cpu_ring *ring,
                        const struct perf_event_header *header)
{
    struct record record;
    struct decoded_extras extras;
    if (!record_decode(header, &stream->layout, &record, &extras))
        return;
    record.cpu = ring->cpu;
    if (header->type == PERF_RECORD_LOST_SAMPLES) {
        stream->untallied_lost += record.lost.count;
        notes_add(recorder_notes(stream->source.recorder),
                  "The PMU dropped samples, as it does when precise events coincide. They count "
                  "as lost, and a larger buffer would not help.");
    } else if (record.kind == RECORD_LOST) {
        /* It is stamped just after the record that follows it, and belongs just before. */
        ring->unreported += record.lost.count;
        return;
    }
    if (ring->unreported)
        report_loss(stream, ring, record.time_ns);
    if (record.kind == RECORD_SAMPLE && !identify(stream, extras.event_id, &record))
        return;
    ring->last_ns = record.time_ns;
    recorder_emit(&stream->source, &record);
}

static void drain_rings(struct perf_stream *stream)
{
    vector_each (ring, &stream->rings.rings) {
        ring_begin(&ring->ring);
        for (const struct perf_event_header *header; (header = ring_next(&ring->ring));)
            take_record(stream, ring, header);
        if (ring_done(&ring->ring)) {
            emit_gap(stream, ring, clock_now_ns());
            ring->in_gap = true;
        }
    }
}

static void stream_drain(struct source *source)
{
    drain_rings((struct perf_stream *)source);
    stream_probes_keep_up((struct perf_stream *)source);
}

struct reading {
    uint64_t count, running_ns, lost;
};

/* What the stream's read_format leaves out is 0. */
static struct reading read_event(const struct perf_stream *stream, int fd)
{
    uint64_t words[3] = {0};
    if (read(fd, words, sizeof words) < 0)
        return (struct reading){0};
    return stream->options.timed ? (struct reading){words[0], words[1], words[2]}
                                 : (struct reading){words[0], 0, words[1]};
}

void perf_stream_retire(struct perf_stream *stream, size_t first)
{
    while (stream->opened.fds.count > first) {
        int fd = stream->opened.fds.items[--stream->opened.fds.count];
        struct reading reading = read_event(stream, fd);
        stream->retired_count += reading.count;
        stream->untallied_lost += reading.lost;
        close(fd);
    }
}

/* The kernel reports a loss along with the next record that fits. If none follows, only the
 * events' own tallies know of it. */
static void emit_trailing_loss(struct perf_stream *stream)
{
    uint64_t tallied = stream->untallied_lost;
    bool in_gap = false;
    vector_each (ring, &stream->rings.rings)
        in_gap |= ring->in_gap;
    if (!(stream->layout.read_format & FORMAT_LOST)) {
        if (in_gap && !stream->options.on_demand)
            notes_add(recorder_notes(stream->source.recorder),
                      "A ring buffer was full near the end. More records may be lost than were "
                      "counted: only Linux 6.0 and later can tell.");
        return;
    }
    vector_each (fd, &stream->opened.fds)
        tallied += read_event(stream, *fd).lost;
    if (tallied > stream->source.lost)
        emit_loss(stream, -1, clock_now_ns(), tallied - stream->source.lost);
}

/* The kernel passes this on to the copies that threads have inherited. */
static void stream_rest(struct source *source, bool paused)
{
    vector_each (fd, &((struct perf_stream *)source)->opened.fds)
        ioctl(*fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void stream_stop(struct source *source)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    vector_each (fd, &stream->opened.fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    drain_rings(stream);
    emit_trailing_loss(stream);
}

static void stream_close(struct source *source)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    int closer = closer_begin(stream->options.events,
                              stream->opened.fds.count ? stream->options.event_count : 0);
    fd_list_close(&stream->opened);
    closer_end(closer);
    vector_free(&stream->timed);
    idmap_free(&stream->origins, free);
    stream_probes_close(&stream->probes);
    cpu_rings_close(&stream->rings);
}

static void stream_destroy(struct source *source)
{
    stream_probes_free(&((struct perf_stream *)source)->probes);
    free(source);
}

struct source *perf_stream_add(struct recorder *recorder, const struct perf_stream_options *options)
{
    static const struct source_operations operations = {
        .prepare = stream_probes_prepare,
        .open = perf_stream_open,
        .start = stream_start,
        .drain = stream_drain,
        .pause = stream_rest,
        .stop = stream_stop,
        .close = stream_close,
        .destroy = stream_destroy,
    };
    struct perf_stream *stream = xcalloc(1, sizeof *stream);
    stream->source =
        (struct source){.operations = &operations,
                        .name = "perf_event",
                        .sees_strangers = options->on_demand,
                        .ring_bytes_wanted = options->ring_bytes ?: DEFAULT_RING_BYTES};
    stream->options = *options;
    recorder_add_source(recorder, &stream->source);
    stream_probes_attach(stream);
    return &stream->source;
}

uint32_t perf_stream_stack_bytes(const struct source *source)
{
    return ((const struct perf_stream *)source)->layout.sample_stack_user;
}

uint64_t perf_stream_count(const struct source *source)
{
    const struct perf_stream *stream = (const struct perf_stream *)source;
    uint64_t sum = stream->retired_count;
    vector_each (fd, &stream->opened.fds)
        sum += read_event(stream, *fd).count;
    return sum;
}

struct stream_total perf_stream_total(const struct source *source, const struct event *event,
                                      const struct core_kind *kind)
{
    const struct perf_stream *stream = (const struct perf_stream *)source;
    struct stream_total total = {0};
    vector_each (timed, &stream->timed) {
        if (timed->event != event || (kind && !core_kind_has_cpu(kind, timed->cpu)))
            continue;
        struct reading reading = read_event(stream, timed->fd);
        total.count += reading.count;
        total.running_ns += reading.running_ns;
    }
    return total;
}

void perf_stream_pause(struct source *source, bool paused)
{
    vector_each (ring, &((struct perf_stream *)source)->rings.rings)
        ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, paused);
}

void fd_list_close(struct fd_list *list)
{
    vector_each (fd, &list->fds)
        close(*fd);
    vector_free(&list->fds);
}
