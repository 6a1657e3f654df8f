/* Pairs each thread's context switches into waits. Memory grows with live threads, not with time.
 * Fill in the first three members; the rest starts as zeroes. */
#pragma once

#include "base/idmap.h"
#include "models/offcpu/wait.h"

struct wait_tracker {
    void (*ended)(struct wait *wait, void *context);
    /* Optional: for one that a gap keeps from being measured. */
    void (*dropped)(const struct wait *wait, void *context);
    void *context;

    uint64_t gap_until_ns; /* the end of the latest gap in the switches */
    struct idmap threads;
};

/* Declares a thread that was there before the run, and whether it was asleep at `time_ns`. */
void wait_tracker_adopt(struct wait_tracker *tracker, int32_t pid, int32_t tid, bool asleep,
                        uint64_t time_ns);
/* Takes RECORD_SWITCH, RECORD_EXIT, and the RECORD_GAP of the source of the switches. */
void wait_tracker_add(struct wait_tracker *tracker, const struct record *record);
/* The wait that a thread is in now, without its duration; or NULL. */
const struct wait *wait_tracker_current(const struct wait_tracker *tracker, int32_t tid);
/* Ends the waits that are still under way, and forgets all threads. */
void wait_tracker_finish(struct wait_tracker *tracker, uint64_t end_ns);
void wait_tracker_free(struct wait_tracker *tracker);
