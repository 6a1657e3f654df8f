/* Keeps inherited probes in the processes that they belong in. Part of perf_stream.
 *
 * The kernel keeps a breakpoint in an address space while some event names a thread that uses it.
 * But at a context switch between a parent and its child, it saves time by swapping their inherited
 * events, which go on naming their first thread. When the child ends, the parent can be left with
 * an event that names a dead thread, and its hits stop without a trace.
 *
 * From Linux 6.12 one more inherited event forbids the swap. Before that, each process needs an
 * anchor: an idle event for the same tracepoint that is not inherited, and so is never swapped.
 */
#pragma once

#include "base/idmap.h"
#include "recorder/perf/stream.h"

struct probe_anchors {
    struct recorder *recorder;    /* NULL where the kernel needs no anchors */
    VECTOR(uint64_t) tracepoints; /* the owner appends the ids */
    struct idmap processes;
    struct idmap exposed; /* by thread: the time until which its end can cost another its probes */
};

/* Before the recorder is opened. `anchors` starts as zeroes. */
void probe_anchors_attach(struct probe_anchors *anchors, struct recorder *recorder);
/* Secures `processes`, whose threads are in `scopes`, and all that they start. It forgets any that
 * it secured before. Descriptors that have to stay open are appended to `opened`. */
void probe_anchors_place(struct probe_anchors *anchors, const struct pid_list *processes,
                         const struct scope_list *scopes, struct fd_list *opened);
void probe_anchors_close(struct probe_anchors *anchors);
