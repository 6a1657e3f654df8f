/* Turns marks into stretches: the times for which one thread worked on one request.
 *
 * A thread works on at most one request, so a begin also ends the stretch before it. That is all an
 * event loop needs, and a request that moves to another thread is simply begun there again. A new
 * thread or process starts outside any request. Where marks may be missing, the stretch is cut at
 * the last moment that is certain, and the thread is in no request until its next begin.
 */
#pragma once

#include "base/idmap.h"
#include "core/record.h"
#include "store/recording.h"

/* Fill in the first three members; the rest starts as zeroes. */
struct interval_tracker {
    uint32_t (*thread_id)(int32_t pid, int32_t tid, void *context); /* asked at each begin */
    void (*ended)(const struct stored_interval *interval, void *context);
    void *context;

    uint64_t stray_ends; /* whose begin was not seen */
    uint64_t gap_until_ns;
    struct idmap threads;
};

/* Takes RECORD_MARK, the RECORD_GAP of the source of the marks, and RECORD_EXIT. Also RECORD_FORK
 * and RECORD_COMM, provided that their times are exact. */
void interval_tracker_add(struct interval_tracker *tracker, const struct record *record);
bool interval_tracker_in_request(const struct interval_tracker *tracker, int32_t tid);
/* Cuts the stretches that are still open, and forgets all threads. */
void interval_tracker_finish(struct interval_tracker *tracker, uint64_t end_ns);
void interval_tracker_free(struct interval_tracker *tracker);
