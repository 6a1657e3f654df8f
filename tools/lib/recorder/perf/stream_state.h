/* The inside of a stream, shared by perf/stream_open.c, which opens its events and rings,
 * perf/stream_probes.c, which adds its probes, and perf/stream.c, which turns what they write into
 * records. */
#pragma once

#include "base/idmap.h"
#include "core/uprobes/definitions.h"
#include "recorder/perf/anchors.h"
#include "recorder/perf/cpu_rings.h"
#include "recorder/perf/members.h"
#include "recorder/perf/stream.h"

/* What an id in a record stands for. */
struct origin {
    const struct event *event;
    uint32_t probe_site;
    uint32_t generation; /* of a probe's events; otherwise 0 */
};

struct defined_probe {
    const struct event *event;
    struct probe_tracepoint tracepoint;
};

/* When a cgroup's members change, the probes are opened anew, as the next generation. For a moment
 * two generations record each hit, and its time decides which of them is believed. */
struct stream_probes {
    bool wanted;
    struct probe_definitions *definitions;
    VECTOR(struct defined_probe) defined;
    struct probe_anchors anchors;
    struct probed_members members;
    size_t first_fd; /* their descriptors are the last of the stream's */
    uint32_t generations, current, previous;
    uint64_t current_since_ns;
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
    struct stream_probes probes;
    struct perf_event_attr layout; /* any one event's: all lay their records out alike */
    uint64_t untallied_lost;       /* losses that are in no open event's tally */
    uint64_t retired_count;        /* what events counted that have been closed since */
};

/* The source's `open` operation. */
int perf_stream_open(struct source *source, struct error *error);
struct perf_event_attr perf_stream_attr(const struct perf_stream *stream, const struct event *event,
                                        const struct scope_list *scopes);
/* Opens `attr` on every scope, connects it to the rings, and appends the descriptors. */
int perf_stream_open_origin(struct perf_stream *stream, struct origin origin,
                            struct perf_event_attr attr, const struct scope_list *scopes,
                            struct fd_list *opened, struct error *error);
/* Closes the descriptors from `first` on, and keeps their totals. */
void perf_stream_retire(struct perf_stream *stream, size_t first);

/* These do nothing for a stream without probes. They are called in this order. */
void stream_probes_attach(struct perf_stream *stream);
int stream_probes_prepare(struct source *source, struct error *error);
int stream_probes_open(struct perf_stream *stream, const struct scope_list *scopes,
                       struct error *error);
/* Right after the rings were drained. */
void stream_probes_keep_up(struct perf_stream *stream);
/* Whether a hit comes from the generation that was in charge at its time. */
bool stream_probes_accept(const struct stream_probes *probes, const struct origin *origin,
                          uint64_t time_ns);
void stream_probes_close(struct stream_probes *probes);
void stream_probes_free(struct stream_probes *probes);
