/* Opens a stream's events on each thread or CPU of the target, and connects them to its rings. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "core/perf.h"
#include "recorder/perf/attr.h"
#include "recorder/perf/stream_state.h"

struct perf_event_attr perf_stream_attr(const struct perf_stream *stream, const struct event *event,
                                        const struct scope_list *scopes)
{
    const struct perf_stream_options *options = &stream->options;
    struct perf_event_attr attr =
        perf_attr_for(event, options, scopes, stream->rings.rings.items->ring.size);
    for (size_t i = 0; options->periods && i < options->event_count; i++)
        if (event == &options->events[i])
            attr.sample_period = options->periods[i];
    return attr;
}

int perf_stream_open_origin(struct perf_stream *stream, struct origin origin,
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
        if (stream->options.timed && !event->probe)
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

static int open_event(struct perf_stream *stream, const struct event *event,
                      struct perf_event_attr attr, const struct scope_list *scopes,
                      struct fd_list *opened, struct error *error)
{
    return perf_stream_open_origin(stream, (struct origin){.event = event}, attr, scopes, opened,
                                   error);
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
    struct perf_event_attr attr = perf_stream_attr(stream, &dummy, scopes);
    attr.context_switch = options->switches;
    attr.task = attr.comm = attr.comm_exec = options->tasks;
    /* Build ids are not asked for. Many kernels leave the flag "has a build id" on the record for
     * the next listener, such as a `perf record`, which then takes an inode for one. */
    attr.mmap = attr.mmap2 = options->maps;
    return open_event(stream, &dummy, attr, scopes, &stream->opened, error);
}

int perf_stream_open(struct source *source, struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    const struct perf_stream_options *options = &stream->options;
    stream->untallied_lost = stream->retired_count = 0;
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
        if (!event->probe)
            result = open_event(stream, event, perf_stream_attr(stream, event, &scopes), &scopes,
                                &stream->opened, error);
    }
    if (result == 0)
        result = stream_probes_open(stream, &scopes, error);
    vector_free(&scopes.scopes);
    return result;
}

int perf_stream_arm(struct source *source, pid_t tid, bool once, struct fd_list *fds,
                    struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    const struct event *event = stream->options.events;
    struct scope_list scopes = {0};
    vector_each (ring, &stream->rings.rings)
        vector_push(&scopes.scopes, (struct scope){.pid = tid, .cpu = ring->cpu});
    int result =
        open_event(stream, event, perf_stream_attr(stream, event, &scopes), &scopes, fds, error);
    vector_free(&scopes.scopes);
    if (result < 0)
        fd_list_close(fds);
    vector_each (fd, &fds->fds)
        ioctl(*fd, once ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, once);
    return result;
}
