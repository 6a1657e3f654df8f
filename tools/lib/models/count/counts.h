/* The result of counting: each event's mean over one run or several, the figures that follow from
 * them, and their JSON. It points to the events, which must outlive it. */
#pragma once

#include "base/json.h"
#include "models/count/series.h"
#include "recorder/counters/counters.h"

struct count_row {
    /* Means over the runs that gave a value. Scaled unless every run's count was exact. */
    struct count count;
    struct count_series value, raw, enabled_ns, running_ns;
};

/* All zeroes is an empty result. */
struct counts {
    VECTOR(struct count_row) rows;
    size_t runs;
    struct count_series elapsed_ns, user_ns, system_ns; /* empty where unknown */
};

/* Every run must have the same events. `run` is NULL if none took place, for want of an event. */
void counts_add_run(struct counts *counts, const struct count_list *list, const struct run *run);
void counts_free(struct counts *counts);
/* The row of the event with that name, or NULL. */
const struct count_row *counts_find(const struct counts *counts, const char *name);

/* Adds a note if task-clock and the user and system times disagree. */
void counts_check_cpu_time(const struct counts *counts, struct notes *notes);

/* A ratio that gives a count its meaning. */
struct derived {
    const char *name; /* for programs: "instructions_per_cycle" */
    const char *unit; /* for people: "instructions per cycle" */
    double value;
};

/* False if the row has no value, or there is nothing to divide it by. */
bool counts_derive(const struct counts *counts, const struct count_row *row,
                   struct derived *derived);

/* {"events": [...], "runs", "elapsed_ns", "user_ns", "system_ns"}, as in docs/reference/count.md.
 */
json_t *counts_json(const struct counts *counts);
