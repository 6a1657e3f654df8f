/* Asks a fleet's store what some of its series were doing in a range of time. */
#pragma once

#include "fleet/fleet_store.h"
#include "fleet/late_names.h"
#include "query/question.h"

struct fleet_query {
    const struct selector *selector; /* without a metric: METRIC_CPU */
    uint64_t from_ns, to_ns;         /* since 1970 */
    struct names by;                 /* the labels that the profile's rows keep */
    uint64_t deadline_ns;            /* of clock_now_ns */
};

/* One step of the range. Steps are as narrow as the buckets allow, up to some hundreds of them. */
struct fleet_point {
    uint64_t start_ns, width_ns;
    uint64_t samples, weight, uploads; /* no uploads is a gap, which differs from an idle time */
};

/* A time in which the shares were clearly not what they were in the rest of the range. */
struct regime {
    uint64_t from_ns, to_ns;
    const char *function; /* whose self share rose most */
    double share_inside, share_outside;
};

struct fleet_answer {
    struct stack_table *table;
    struct profile *profile; /* named; its notes are these */
    uint64_t from_ns, to_ns; /* what was really read: the range, widened to whole buckets */
    VECTOR(struct fleet_point) points;
    VECTOR(struct regime) regimes;
    struct upload_losses losses;
    bool too_few_samples;
    struct notes notes; /* clock skew, gaps, missing shards and symbols, a cut bucket, losses */
};

struct fleet_answer *fleet_ask(struct fleet_store *store, struct late_names *names,
                               const struct fleet_query *query, struct error *error);
void fleet_answer_free(struct fleet_answer *answer);
