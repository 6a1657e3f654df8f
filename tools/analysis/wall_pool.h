/* A stretch of one thread's time whose total is known exactly, but whose stacks were only sampled.
 *
 * Time and sightings are added as they come. Settling divides the time among the sightings, to the
 * nanosecond, and empties the pool. All zeroes is an empty pool. */
#pragma once

#include "profile/profile.h"

enum {
    POOL_SIGHTINGS = 128 /* settle at this many, so that memory does not grow with time */
};

struct sighting {
    stack_id stack;
    uint64_t start_ns, duration_ns; /* of the wait that was seen; no duration for a CPU sample */
    double weight_ns;               /* how much time one such sighting stands for */
};

struct pool {
    uint64_t total_ns, first_ns, last_ns;
    VECTOR(struct sighting) sightings;
};

struct pool_rules {
    const char *unseen; /* the label of time for which no sighting accounts */
    bool partly_blind;  /* some time could not be sighted, so no sighting gets over its weight */
};

void pool_add_time(struct pool *pool, uint64_t start_ns, uint64_t duration_ns);
void pool_settle(struct pool *pool, struct pool_rules rules, struct profile *profile,
                 const char *thread_name);

/* A wait's length over its chance of being glimpsed, if ticks are evenly between half of `tick_ns`
 * and all of it apart, as those of recorder/sleepers.h are. */
double glimpse_weight_ns(uint64_t duration_ns, uint64_t tick_ns);
