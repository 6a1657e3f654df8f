/* A stream's probes: each is defined as tracepoints, which are opened on the target's threads. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/perf.h"
#include "recorder/perf/stream_state.h"

enum {
    LISTING_TRIES = 5
};

static const struct target *target_of(const struct perf_stream *stream)
{
    return recorder_target(stream->source.recorder);
}

void stream_probes_attach(struct perf_stream *stream)
{
    for (size_t i = 0; i < stream->options.event_count; i++)
        stream->probes.wanted |= stream->options.events[i].probe != NULL;
    const struct target_spec *spec = target_of(stream)->spec;
    if (stream->probes.wanted && !spec->all_cpus)
        probe_anchors_attach(&stream->probes.anchors, stream->source.recorder);
    if (stream->probes.wanted && spec->cgroup)
        probed_members_attach(&stream->probes.members, &stream->source);
}

static void note_blind_spots(struct notes *notes, const struct probe *probe)
{
    vector_each (site, &probe->sites) {
        if (site->semaphore_shadowed)
            notes_add(notes,
                      "Not seen: %s in processes that start during the run. The file's layout "
                      "(lld's) hides the semaphore from the kernel. Attach with -p, or link with "
                      "-z separate-loadable-segments.",
                      probe->name);
        if (site->exit == EXIT_TAIL_CALL)
            notes_add(notes,
                      "Not seen: the result and duration of a call that ends in a tail call, "
                      "which counts as its return. Probe the function that it calls, or build with "
                      "-fno-optimize-sibling-calls.");
    }
    if (probe->incomplete)
        notes_add(notes, "Some returns of %s may be missing: cst cannot follow all of its jumps.",
                  probe->name);
}

static int define(struct perf_stream *stream, const struct event *event, struct error *error)
{
    struct stream_probes *probes = &stream->probes;
    if (event->unavailable)
        return perf_explain(event, 0, 0, error);
    if (!probes->definitions && !(probes->definitions = probe_definitions_new(error)))
        return -1;
    struct probe_tracepoint_list list = {0};
    int result = probe_definitions_add(probes->definitions, event->probe, &list, error);
    vector_each (tracepoint, &list.tracepoints) {
        vector_push(&probes->defined, (struct defined_probe){event, *tracepoint});
        vector_push(&probes->anchors.tracepoints, tracepoint->id);
    }
    vector_free(&list.tracepoints);
    note_blind_spots(recorder_notes(stream->source.recorder), event->probe);
    return result;
}

/* The kernel serves the probes of one instruction from the newest to the oldest. A function may
 * begin with its return, so returns are put first, and its entry is then reported before them. */
int stream_probes_prepare(struct source *source, struct error *error)
{
    struct perf_stream *stream = (struct perf_stream *)source;
    if (stream->probes.definitions) /* they serve every run */
        return 0;
    for (int returns = 1; returns >= 0; returns--) {
        for (size_t i = 0; i < stream->options.event_count; i++) {
            const struct event *event = &stream->options.events[i];
            if (event->probe && (event->probe->kind == PROBE_RETURN) == returns &&
                define(stream, event, error) < 0)
                return -1;
        }
    }
    return 0;
}

static int open_on(struct perf_stream *stream, const struct pid_list *processes,
                   const struct scope_list *scopes, struct fd_list *opened, struct error *error)
{
    struct stream_probes *probes = &stream->probes;
    if (scopes_check_room(scopes, probes->defined.count + 1, error) < 0)
        return -1;
    probes->generations++;
    if (scopes->inherit)
        probe_anchors_place(&probes->anchors, processes, scopes, opened);
    vector_each (defined, &probes->defined) {
        struct origin origin = {defined->event, defined->tracepoint.site, probes->generations};
        struct perf_event_attr attr = perf_stream_attr(stream, defined->event, scopes);
        attr.config = defined->tracepoint.id;
        attr.config1 = attr.config2 = 0;
        if (perf_stream_open_origin(stream, origin, attr, scopes, opened, error) < 0)
            return -1;
    }
    return 0;
}

/* A thread that began meanwhile may or may not have inherited the events: so start over. */
static int open_on_members(struct perf_stream *stream, struct fd_list *opened, struct error *error)
{
    struct probed_members *members = &stream->probes.members;
    struct pid_list processes = {0};
    struct scope_list scopes = {0};
    int result = 0;
    bool outgrew = true;
    for (int tries = 0; tries < LISTING_TRIES && outgrew && result == 0; tries++) {
        struct fd_list earlier = *opened; /* to close a tracepoint's last event is slow */
        *opened = (struct fd_list){0};
        probed_members_list(members, &processes, &scopes);
        result = open_on(stream, &processes, &scopes, opened, error);
        outgrew = probed_members_outgrew(members, &scopes);
        fd_list_close(&earlier);
    }
    if (outgrew && result == 0)
        notes_add(recorder_notes(stream->source.recorder),
                  "The cgroup kept starting threads while cst placed its probes; the hits of some "
                  "that began at that moment may be missing.");
    probed_members_set(members, &processes);
    vector_free(&processes.ids);
    vector_free(&scopes.scopes);
    return result;
}

static void make_current(struct perf_stream *stream, struct fd_list *opened)
{
    vector_each (fd, &opened->fds)
        vector_push(&stream->opened.fds, *fd);
    vector_free(&opened->fds);
    stream->probes.previous = stream->probes.current;
    stream->probes.current = stream->probes.generations;
}

int stream_probes_open(struct perf_stream *stream, const struct scope_list *scopes,
                       struct error *error)
{
    if (!stream->probes.wanted)
        return 0;
    struct fd_list opened = {0};
    stream->probes.first_fd = stream->opened.fds.count;
    stream->probes.current_since_ns = 0;
    int result = target_of(stream)->spec->cgroup
                     ? open_on_members(stream, &opened, error)
                     : open_on(stream, &target_of(stream)->processes, scopes, &opened, error);
    make_current(stream, &opened);
    return result;
}

static void forget_old_origins(struct perf_stream *stream)
{
    struct idmap kept = {0};
    idmap_each (slot, &stream->origins) {
        const struct origin *origin = slot->value;
        if (!origin->generation || origin->generation == stream->probes.current)
            idmap_put(&kept, slot->key, slot->value);
        else
            free(slot->value);
    }
    idmap_free(&stream->origins, NULL);
    stream->origins = kept;
}

/* The new events are on before the old ones go, so no hit falls between them. */
void stream_probes_keep_up(struct perf_stream *stream)
{
    if (!probed_members_changed(&stream->probes.members))
        return;
    struct fd_list opened = {0};
    struct error error;
    forget_old_origins(stream);
    if (open_on_members(stream, &opened, &error) < 0) {
        notes_add(recorder_notes(stream->source.recorder),
                  "The probes could not follow a change of the cgroup's members: %s",
                  error.message);
        fd_list_close(&opened);
        return;
    }
    vector_each (fd, &opened.fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    stream->probes.current_since_ns = clock_now_ns();
    perf_stream_retire(stream, stream->probes.first_fd);
    make_current(stream, &opened);
}

bool stream_probes_accept(const struct stream_probes *probes, const struct origin *origin,
                          uint64_t time_ns)
{
    return origin->generation ==
           (time_ns >= probes->current_since_ns ? probes->current : probes->previous);
}

void stream_probes_close(struct stream_probes *probes)
{
    probe_anchors_close(&probes->anchors);
    probed_members_clear(&probes->members);
}

void stream_probes_free(struct stream_probes *probes)
{
    probe_definitions_free(probes->definitions);
    vector_free(&probes->defined);
    vector_free(&probes->anchors.tracepoints);
}
