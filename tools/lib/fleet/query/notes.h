/* What a result about a fleet cannot tell: too few samples, cut and coarse buckets, clocks that
 * are off, losses and silences. */
#pragma once

#include "fleet/query/tally.h"

enum {
    FLEET_ENOUGH_SAMPLES = 1000 /* a share of 10% is then known to within 2 points */
};

/* Adds to result->notes, and judges whether there are too few samples. */
void fleet_notes_add(const struct fleet_tally *tally, struct fleet_result *result);
/* The part of that which is about times when uploads were missing. Returns their length. */
uint64_t fleet_notes_add_gaps(const struct fleet_tally *tally, struct notes *notes);

/* "2026-03-01T21:47:00Z", which --from reads. */
struct short_text fleet_time_text(uint64_t wall_ns);
/* "40 s", "5 minutes", "2.5 hours". */
struct short_text fleet_span_text(uint64_t length_ns);
/* For a comparison of two results. */
void fleet_notes_add_overlap(const struct fleet_result *before, const struct fleet_result *after,
                             struct notes *notes);
