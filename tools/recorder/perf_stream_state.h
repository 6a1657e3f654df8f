/* The inside of a stream, shared by perf_stream_open.c, which opens its events and rings, and
 * perf_stream.c, which turns what they write into records. */
#pragma once

#include "base/idmap.h"
#include "recorder/cpu_rings.h"
#include "recorder/lineage.h"
#include "recorder/perf_stream.h"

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

/* The source's `open` operation. */
int perf_stream_open(struct source *source, struct error *error);
