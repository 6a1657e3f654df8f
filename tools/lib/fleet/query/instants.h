/* Uploads that state no length, and how wide a step must be to show their rate.
 *
 * Such an upload counts whole at its moment, though its samples were taken before. One CPU that is
 * sent once a minute would chart as six CPUs in one step of 10 s, and none in the next five. The
 * buckets of its series show how often it comes, so a query takes steps that hold several. */
#pragma once

#include "fleet/store.h"

/* Of one series. */
struct instants {
    VECTOR(uint32_t) buckets; /* their starts, in widths of the finest */
    double weight;            /* in the query's range */
};

struct instants_list {
    VECTOR(struct instants *) all; /* not owned */
};

/* Buckets may come in any order, and more than once. */
void instants_add(struct instants *instants, const struct bucket *bucket);

/* The longest usual pause that bears on a result of that whole weight, or 0 if none does. It sorts
 * the buckets. */
uint64_t instants_pause_ns(const struct instants_list *list, double whole);

/* The least width of a step for such a pause. */
uint64_t instants_step_ns(uint64_t pause_ns);
