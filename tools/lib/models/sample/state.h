/* The inside of a sampler, shared by sampler.c, which takes the samples, sample/unsampled.c, which
 * measures what they cannot show, and sample/notes.c, which says so. */
#pragma once

#include "base/idmap.h"
#include "models/sample/plan.h"
#include "models/sample/sampler.h"

struct listener {
    void (*call)(const struct sample *sample, void *context);
    void *context;
};

struct sampler {
    struct recorder *recorder;
    struct stacks *stacks;
    struct sampler_options options;
    struct sample_plan plan;
    struct source *source;
    struct profile *profile;
    VECTOR(struct listener) listeners;
    uint64_t ends[UNWIND_END_COUNT];
    uint64_t short_copies; /* of those out of copy, the ones whose copy had room to spare */

    struct idmap awaited; /* the threads that began during the run, and have no sample yet */
    uint64_t new_threads; /* how many began in all */
    double left_over;     /* the weight that the samples do not add up to */
};

/* How much of the stack a sample has room for. */
uint32_t sampler_stack_bytes(const struct sampler *sampler);

/* Takes the records of every source. True for the first sample of a thread that began in the run.
 */
bool sampler_track_threads(struct sampler *sampler, const struct record *record);
/* After the run: gives the profile its unsampled weight. */
void sampler_add_unsampled(struct sampler *sampler);

void sampler_add_notes(const struct sampler *sampler);
