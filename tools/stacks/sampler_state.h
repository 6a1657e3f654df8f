/* The inside of a sampler, shared by sampler.c, which takes the samples, and sampler_notes.c, which
 * says what they leave out. */
#pragma once

#include "stacks/sample_plan.h"
#include "stacks/sampler.h"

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
};

/* How much of the stack a sample has room for. */
uint32_t sampler_stack_bytes(const struct sampler *sampler);

void sampler_add_notes(const struct sampler *sampler);
