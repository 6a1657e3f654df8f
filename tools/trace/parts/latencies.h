/* A histogram for each thing in a timeline that takes time: each call and span by its name,
 * requests, stalls and idle waits. All zeroes is an empty set. */
#pragma once

#include "base/json.h"
#include "models/trace/timeline.h"

struct latencies {
    struct intern keys; /* the kind, a space and the name */
    VECTOR(struct latency *) all;
    struct text key;
};

/* A timeline_listener, whose context is the struct latencies. */
void latencies_add(const struct timeline_entry *entry, void *context);
/* Both put the greatest total first, and idle waits last. */
void latencies_format(const struct latencies *latencies, struct text *out);
json_t *latencies_json(const struct latencies *latencies);
void latencies_free(struct latencies *latencies);
