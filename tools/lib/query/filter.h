/* A selector whose keys and values have been checked against those that exist.
 *
 * Values are matched exactly. One that exists only in another letter case is taken to mean that,
 * with a note; where the data itself has both, they stay apart and a note says so. */
#pragma once

#include "query/keys.h"

struct bound_condition {
    struct key *key;
    struct condition condition; /* it owns the value; the rest is the selector's */
};

struct filter {
    struct keys *keys;
    VECTOR(struct bound_condition) conditions;
};

/* Call filter_release whether or not it fails. */
int filter_init(struct filter *filter, struct keys *keys, const struct selector *selector,
                struct notes *notes, struct error *error);
void filter_release(struct filter *filter);

bool filter_passes(const struct filter *filter, const struct subject *subject);
/* Leaves out the conditions on keys that change within an interval. */
bool filter_passes_interval(const struct filter *filter, const struct subject *subject);
