/* A profile: how many samples, and how much weight, each stack of each thread name got.
 *
 * The two are kept apart. Weight says how much of something a stack used; only the number of
 * samples says how far that figure can be trusted.
 */
#pragma once

#include "base/notes.h"
#include "profile/slices.h"
#include "profile/stack_table.h"

struct sample {
    uint64_t time_ns;
    int32_t pid, tid;
    uint64_t weight;
    stack_id stack;
};

struct amount {
    uint64_t samples, weight;
};

struct profile_row {
    string_id thread; /* its name */
    stack_id stack;
    struct amount amount;
};

struct profile {
    struct stack_table *table; /* not owned, and may be shared with other profiles */
    struct intern row_keys;
    VECTOR(struct profile_row) rows;
    struct amount total;
    double squared_weights; /* their sum, for profile_effective_samples */
    bool keeps_time;        /* fills `slices`. Set it, and start_ns, before the first sample */
    struct slices slices;

    /* Where it came from and what it lacks, for every output to say. Strings are not owned. */
    const char *title;   /* the command or process */
    const char *source;  /* "perf_event" */
    const char *event;   /* "cpu-clock" */
    bool weight_is_time; /* nanoseconds; otherwise, occurrences of the event */
    uint64_t period;     /* the weight of each sample, or 0 if that varied */
    double rate_hz;      /* samples for each second of CPU time, or 0 if not by time */
    uint64_t start_ns, end_ns, start_wall_ns;
    uint64_t lost, truncated, throttled;
    const struct notes *notes;
};

struct profile *profile_new(struct stack_table *table);
void profile_free(struct profile *profile);

void profile_add(struct profile *profile, const struct sample *sample, const char *thread_name);

/* How many samples of equal weight would be as precise as these (Kish's effective sample size). */
double profile_effective_samples(const struct profile *profile);

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}
