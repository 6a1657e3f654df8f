/* The tracker of requests: turns marks into the intervals in which one thread served one request.
 *
 * A thread works on at most one request, so a begin also ends the interval before it. That is all
 * an event loop needs, and a request that moves to another thread is simply begun there again. A
 * new thread or process starts outside any request. Where marks may be missing, the interval is cut
 * at the last time that is certain, and the thread is in no request until its next begin.
 */
#pragma once

#include "base/idmap.h"
#include "core/record.h"

struct request_id {
    uint64_t high, low;
};

struct request_interval {
    uint32_t thread; /* what thread_id gave */
    struct request_id id;
    uint64_t begin_ns, end_ns;
    bool cut; /* its end was not seen */
};

/* All zeroes is an empty tracker. The first four members are optional. */
struct request_tracker {
    uint32_t (*thread_id)(int32_t pid, int32_t tid, void *context); /* asked at each begin */
    void (*ended)(const struct request_interval *interval, void *context);
    void *context;
    bool tasks_polled; /* polling may find a fork or an exec only after the marks that follow it */

    uint64_t stray_ends; /* whose begin was not seen */
    uint64_t gap_until_ns;
    struct idmap threads;
};

/* Takes any record but the RECORD_GAP of a source other than that of the marks. */
void request_tracker_add(struct request_tracker *tracker, const struct record *record);
/* The interval that a thread is in now, without its end; or NULL. */
const struct request_interval *request_tracker_current(const struct request_tracker *tracker,
                                                       int32_t tid);
/* Cuts the intervals that are still open, and forgets all threads. */
void request_tracker_finish(struct request_tracker *tracker, uint64_t end_ns);
void request_tracker_free(struct request_tracker *tracker);
