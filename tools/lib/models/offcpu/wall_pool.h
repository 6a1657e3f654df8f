/* A part of one thread's time whose total is known exactly, but whose stacks were only sampled.
 *
 * Time and samples are added as they come. Settling divides the time among the samples, to the
 * nanosecond, and empties the pool. All zeroes is an empty pool. */
#pragma once

#include "base/clock.h"
#include "models/offcpu/short_sleeps.h"
#include "models/offcpu/wait.h"
#include "profile/profile.h"

#define SURE_SLEEP_NS (10 * NS_PER_MS) /* a sleep this long is always sampled */

enum {
    POOL_SAMPLES = 128 /* settle at this many, so that memory does not grow with time */
};

struct pool_sample {
    stack_id stack;
    uint64_t start_ns, duration_ns; /* of the wait that was seen; no duration for a CPU sample */
    double weight_ns;               /* how much time one such sample stands for */
};

struct pool {
    uint64_t total_ns, first_ns, last_ns;
    VECTOR(struct pool_sample) samples;
};

struct pool_rules {
    const char *unseen; /* the label of time for which no sample accounts */
    bool partly_blind;  /* some time could not be sampled, so no sample gets more than its weight */
};

#define SLEEP_RULES ((struct pool_rules){.unseen = "[short sleeps, not glimpsed]"})

typedef void pool_booker(stack_id stack, struct amount amount, uint64_t from_ns, uint64_t to_ns,
                         void *context);

void pool_add_time(struct pool *pool, uint64_t start_ns, uint64_t duration_ns);
/* Whether the pool must be settled before it takes another sample. */
bool pool_is_full(const struct pool *pool);
/* `duration_ns` is that of the wait that was sampled, or 0 for a CPU sample. */
void pool_add_sample(struct pool *pool, stack_id stack, uint64_t start_ns, uint64_t duration_ns,
                     double weight_ns);
void pool_settle(struct pool *pool, struct pool_rules rules, struct profile *profile,
                 const char *thread_name);
/* The same, for a caller that books each part itself. */
void pool_divide(struct pool *pool, struct pool_rules rules, struct stack_table *table,
                 pool_booker *book, void *context);

/* Where a wait that is not pooled belongs: at its stack, with a label if that says too little. */
stack_id wait_place(struct stack_table *table, enum wait_kind kind, bool blocked, stack_id stack);
