/* The files of a query, opened, and the part of each that its time range leaves.
 *
 * They are added up by weight, so they may have been sampled at different rates, but must be in one
 * unit. On the result's time axis they lie end to end. */
#pragma once

#include "query/intervals.h"
#include "query/metric.h"
#include "query/query.h"

struct input {
    const char *name;
    struct recording *recording;   /* it has either this */
    const struct profile *profile; /* or this, which has no times */
    struct profile *owned;         /* the same, unless it was lent */
    uint64_t from_ns, to_ns;       /* the range, on its own clock; it may be wider than the run */
    uint64_t shift_ns;             /* added to its times, modulo 2^64, for the result's axis */
    struct intervals intervals;    /* filled by requests_load */
};

struct inputs {
    struct stack_table *table;
    VECTOR(struct input) all;
    struct metric metric;
    struct profile about; /* no rows: it describes their sum. Its strings are the table's */
};

/* Set `table` first. Call inputs_free whether or not they fail. */
int inputs_open(struct inputs *inputs, const struct query *query, struct notes *notes,
                struct error *error);
int inputs_borrow(struct inputs *inputs, const struct query *query, const struct profile *profile,
                  struct notes *notes, struct error *error);
void inputs_free(struct inputs *inputs);

/* By its first bytes or its name. */
bool input_is_recording(const char *path);
/* Whether any of the time from `begin_ns` to `end_ns` was recorded. */
bool input_recorded(const struct input *input, uint64_t begin_ns, uint64_t end_ns);
