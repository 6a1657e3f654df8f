#include "recorder/perf_stream.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "core/closer.h"
#include "core/decode.h"
#include "core/perf.h"
#include "core/probe_lookup.h"
#include "recorder/cpu_rings.h"
#include "recorder/lineage.h"
#include "recorder/perf_attr.h"

enum {
    DEFAULT_RING_BYTES = 1 << 20
};

/* What an id in a record stands for. */
struct origin {
    const struct event *event;
    uint32_t probe_site;
};

struct timed_fd {
    int fd, cpu;
    const struct event *event;
};

struct perf_stream {
    struct source source;
    struct perf_stream_options options;
    struct cpu_rings rings;
    struct fd_list opened;
    VECTOR(struct timed_fd) timed; /* the same, if the stream is timed */
    struct idmap origins;          /* by id, when there are several to tell apart */
    struct lineage lineage;        /* open only if there are probes */
    struct perf_event_attr layout; /* any one event's: all lay their records out alike */
    uint64_t dropped_by_pmu;       /* losses that are in no event's tally */
};

static struct perf_event_attr attr_for(const struct perf_stream *stream, const struct event *event,
                                       const struct scope_list *scopes)
{
    return perf_attr_for(event, &stream->options, scopes, stream->rings.rings.items->ring.size);
}

static int open_origin(struct perf_stream *stream, struct origin origin,
                       struct perf_event_attr attr, const struct scope_list *scopes,
                       struct fd_list *opened, struct error *error)
{
    const struct event *event = origin.event;
    const struct core_kind *kind = stream->options.by_core_kind ? core_kind_of(&attr) : NULL;
    vector_each (scope, &scopes->scopes) {
        if (kind && !core_kind_has_cpu(kind, scope->cpu))
            continue;
        int fd;
        do {
            struct perf_event_attr here = core_attr_on_cpu(attr, scope->cpu);
            fd = perf_open(&here, scope->pid, scope->cpu, -1, scope->flags);
        } while (fd < 0 && errno == EINVAL && perf_attr_step_down(&attr));
        if (fd < 0 && errno == ESRCH) /* the thread has ended since it was listed */
            continue;
        if (fd < 0)
            return perf_explain(event, scope->flags ? -1 : scope->pid, errno, error);
        vector_push(&opened->fds, fd);
        if (stream->options.timed)
            vector_push(&stream->timed, (struct timed_fd){fd, scope->cpu, event});
        if (event->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) < 0)
            return error_usage(error, "the kernel refuses the filter '%s' for %s", event->filter,
                               event->name);
        if (cpu_rings_connect(&stream->rings, fd, scope->cpu, error) < 0)
            return -1;
        uint64_t id;
        if (attr.sample_type & PERF_SAMPLE_ID && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
            *(struct origin *)idmap_ensure(&stream->origins, id, sizeof origin) = origin;
    }
    stream->layout = attr;
    return 0;
}

static void note_probe(struct notes *notes, const struct probe *probe)
{
    notes_add(notes,
              "A probe costs microseconds a hit, in every process that runs %s. Only the target's "
              "hits are shown.",
              probe->path);
    if (probe->sites.items->semaphore_shadowed)
        notes_add(notes,
                  "Not seen: %s in processes that start during the run. The file's layout (lld's) "
                  "hides the semaphore from the kernel. Attach with -p, or link with -z "
                  "separate-loadable-segments.",
                  probe->name);
    if (probe->kind == PROBE_RETURN)
        notes_add(notes, "A return probe replaces the return address. A C++ exception or a switch "
                         "of stacks that passes through the function can crash the program.");
}

/* Each site is opened on every CPU, for all processes: lineage.h tells why. */
static int open_probe(struct perf_stream *stream, const struct event *event,
                      struct perf_event_attr attr, const struct scope_list *scopes,
                      struct fd_list *opened, struct error *error)
{
    if (event->unavailable)
        return perf_explain(event, 0, 0, error);
    struct scope_list cpus = {0};
    vector_each (ring, &stream->rings.rings)
        vector_push(&cpus.scopes, (struct scope){.pid = -1, .cpu = ring->cpu});
    bool of_threads =
        scopes->scopes.count && scopes->scopes.items->pid > 0 && !scopes->scopes.items->flags;
    int result = 0;
    if (of_threads && !stream->lineage.rings.rings.count)
        result = lineage_open(&stream->lineage, &stream->source, scopes, error);
    attr.disabled = !scopes->enable_on_exec;
    for (size_t site = 0; site < event->probe->sites.count && result == 0; site++) {
        probe_aim(event->probe, site, &attr);
        result = open_origin(stream, (struct origin){event, site}, attr,
                             of_threads ? &cpus : scopes, opened, error);
    }
    stream->layout.enable_on_exec = scopes->enable_on_exec;
    note_probe(recorder_notes(stream->source.recorder), event->probe);
    vector_free(&cpus.scopes);
    return result;
}

static int open_event(struct perf_stream *stream, const struct event *event,
                      struct perf_event_attr attr, const struct scope_list *scopes,
                      struct fd_list *opened, struct error *error)
{
    return event->probe
               ? open_probe(stream, event, attr, scopes, opened, error)
               : open_origin(stream, (struct origin){.event = event}, attr, scopes, opened, error);
}

/* Switches, tasks and maps are not events but side effects of one, and a dummy event has them
 * without counting anything. */
static int open_side_band(struct perf_stream *stream, const struct scope_list *scopes,
                          struct error *error)
{
    const struct perf_stream_options *options = &stream->options;
    struct event dummy = {
        .name = "perf_event",
        .scope_given = true,
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .config = PERF_COUNT_SW_DUMMY,
                 .exclude_kernel = 1,
                 .exclude_hv = 1},
    };
    struct perf_event_attr attr = attr_for(stream, &dummy, scopes);
    attr.context_switch = options->switches;
    attr.task = attr.comm = attr.comm_exec = options->tasks;
    attr.mmap = attr.mmap2 = attr.build_id = options->maps;
    return open_event(stream, &dummy, attr, scopes, &stream->opened, error);
}

static int stream_open(struct source *source, struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    const struct perf_stream_options *options = &stream->options;
    stream->dropped_by_pmu = 0;
    stream->rings.relaxed = recorder_is_relaxed(source->recorder);
    /* These records call for action: a mapped file must be opened before anyone deletes it. */
    bool urgent = (options->maps && !stream->rings.relaxed) || options->on_demand;
    if (cpu_rings_open(&stream->rings, source->ring_bytes, urgent, error) < 0)
        return -1;
    vector_each (ring, &stream->rings.rings)
        recorder_watch_fd(source, ring->fd);

    struct scope_list scopes = target_scopes(recorder_target(source->recorder), true);
    int result =
        options->on_demand ? 0 : scopes_check_room(&scopes, MAX(options->event_count, 1), error);
    if (result == 0 && (options->switches || options->tasks || options->maps))
        result = open_side_band(stream, &scopes, error);
    for (size_t i = 0; i < options->event_count && !options->on_demand && result == 0; i++) {
        const struct event *event = &options->events[i];
        struct perf_event_attr attr = attr_for(stream, event, &scopes);
        if (options->periods)
            attr.sample_period = options->periods[i];
        result = open_event(stream, event, attr, &scopes, &stream->opened, error);
    }
    vector_free(&scopes.scopes);
    return result;
}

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

/* Fills in which event a sample is of. False if it is not one of the target's. */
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
    return !origin->event->probe || !stream->lineage.rings.rings.count ||
           lineage_has(&stream->lineage, record->tid, record->time_ns);
}

static void take_record(struct perf_stream *stream, struct cpu_ring *ring,
                        const struct perf_event_header *header)
{
    struct record record;
    struct decoded_extras extras;
    if (!record_decode(header, &stream->layout, &record, &extras))
        return;
    record.cpu = ring->cpu;
    if (record.kind == RECORD_SAMPLE) {
        if (!identify(stream, extras.event_id, &record))
            return;
    } else if (header->type == PERF_RECORD_LOST_SAMPLES) {
        stream->dropped_by_pmu += record.lost.count;
        notes_add(recorder_notes(stream->source.recorder),
                  "The PMU dropped samples, as it does when precise events coincide. They count "
                  "as lost, and a larger buffer would not help.");
    } else if (record.kind == RECORD_LOST) {
        /* It is stamped just after the record that follows it, and belongs just before. */
        ring->unreported += record.lost.count;
        return;
    }
    if (ring->unreported) {
        if (!ring->in_gap)
            emit_gap(stream, ring, record.time_ns);
        emit_loss(stream, ring->cpu, record.time_ns, ring->unreported);
        ring->in_gap = false;
        ring->unreported = 0;
    }
    ring->last_ns = record.time_ns;
    recorder_emit(&stream->source, &record);
}

static void stream_drain(struct source *source)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    vector_each (ring, &stream->rings.rings) {
        ring_begin(&ring->ring);
        lineage_catch_up(&stream->lineage, recorder_notes(source->recorder));
        for (const struct perf_event_header *header; (header = ring_next(&ring->ring));)
            take_record(stream, ring, header);
        if (ring_done(&ring->ring)) {
            emit_gap(stream, ring, clock_now_ns());
            ring->in_gap = true;
        }
    }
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

/* The kernel reports a loss along with the next record that fits. If none follows, only the
 * events' own tallies know of it. */
static void emit_trailing_loss(struct perf_stream *stream)
{
    uint64_t tallied = stream->dropped_by_pmu;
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
static void stream_rest(struct source *source, bool resting)
{
    vector_each (fd, &((struct perf_stream *)source)->opened.fds)
        ioctl(*fd, resting ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void stream_stop(struct source *source)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    vector_each (fd, &stream->opened.fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    stream_drain(source);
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
    lineage_close(&stream->lineage);
    cpu_rings_close(&stream->rings);
}

static void stream_destroy(struct source *source)
{
    free(source);
}

struct source *perf_stream_add(struct recorder *recorder, const struct perf_stream_options *options)
{
    static const struct source_operations operations = {
        .open = stream_open,
        .start = stream_start,
        .drain = stream_drain,
        .rest = stream_rest,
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
    return &stream->source;
}

uint32_t perf_stream_stack_bytes(const struct source *source)
{
    return ((const struct perf_stream *)source)->layout.sample_stack_user;
}

uint64_t perf_stream_count(const struct source *source)
{
    const struct perf_stream *stream = (const struct perf_stream *)source;
    uint64_t sum = 0;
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

int perf_stream_arm(struct source *source, pid_t tid, bool once, struct fd_list *fds,
                    struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    const struct event *event = stream->options.events;
    struct scope_list scopes = {0};
    vector_each (ring, &stream->rings.rings)
        vector_push(&scopes.scopes, (struct scope){.pid = tid, .cpu = ring->cpu});
    int result = open_event(stream, event, attr_for(stream, event, &scopes), &scopes, fds, error);
    vector_free(&scopes.scopes);
    if (result < 0)
        fd_list_close(fds);
    vector_each (fd, &fds->fds)
        ioctl(*fd, once ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, once);
    return result;
}

void fd_list_close(struct fd_list *list)
{
    vector_each (fd, &list->fds)
        close(*fd);
    vector_free(&list->fds);
}
