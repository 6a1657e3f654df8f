/* The profile to annotate, wherever it comes from: files, a fleet, or a run of the target. */
#pragma once

#include "annotate/options.h"
#include "annotate/pmu/evidence.h"

/* Starts as all zeroes. */
struct samples {
    const struct profile *profile;
    const struct run *run;    /* NULL if they were stored */
    off_t input_offset;       /* of the standard input, before that run */
    struct pmu_evidence *pmu; /* with --why, if the run had a PMU */

    struct query_result *result;
    struct fleet_result *fleet;
    struct recorder *recorder;
    struct stacks *stacks;
    struct sampler *sampler;
    struct notes run_notes;
    char *title;
};

/* Call samples_free even if it fails. A run takes callers only `with_stacks`. */
int samples_get(struct samples *samples, const struct annotate_options *options, bool with_stacks,
                struct error *error);
void samples_free(struct samples *samples);
