/* For how long each snapshot of a gauge holds.
 *
 * A snapshot shows one moment, and senders take them at different moments and rates. To add senders
 * up, each snapshot holds until the next of its process. If that comes much later than usual or
 * never, it holds for one usual pause, and the process then counts as gone.
 *
 * Times here are seconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum {
    /* The pause of a process that has sent one snapshot, if nothing else tells. */
    GAUGE_PAUSE_S = 300,
};

/* The snapshots that one process has in one bucket. They hold as one, at their average. */
struct snapshot_run {
    uint64_t count;
    double first_s, last_s; /* when the first and the last upload began */
    double length_s;        /* of one upload; 0 if it stated none */
    bool timed;             /* else those times only spread the snapshots over their bucket */

    uint64_t sender, process;
    uint32_t cell; /* the caller's */

    double pause_s;      /* the usual one of its process. This and the rest are results */
    double from_s, to_s; /* when they hold */
};

struct snapshot_runs {
    VECTOR(struct snapshot_run) all;
};

/* Sorts the runs, and fills in their results. */
void gauge_timeline_settle(struct snapshot_runs *runs);
