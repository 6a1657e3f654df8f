/* Where each thread is, by its own account: its open spans, and the request that it serves.
 *
 * An end is paired with its beginning only if no mark between them can be missing. All zeroes is
 * an empty tracker.
 */
#pragma once

#include "models/offcpu/request_tracker.h"

enum {
    SPAN_DEPTH_MAX = 256 /* deeper spans are counted and not kept, so a missing end costs nothing */
};

struct span_context {
    const char *span; /* the innermost, or NULL; valid until the thread's next mark is added */
    uint32_t depth;   /* how many spans are open */
    bool in_request;
    struct request_id request;
};

struct span_tracker {
    struct request_tracker requests;
    struct idmap threads;
    uint64_t gap_until_ns; /* of the latest gap that concerns all threads */
};

/* Takes RECORD_MARK, RECORD_EXIT, and the RECORD_GAP of the source of the marks. */
void spans_add(struct span_tracker *tracker, const struct record *record);
struct span_context spans_context(const struct span_tracker *tracker, int32_t tid);
/* For a mark that ends a span or a request, before it is added: when that began, if it is known. */
bool spans_began(const struct span_tracker *tracker, const struct record *end, uint64_t *start_ns);
void spans_free(struct span_tracker *tracker);
