/* Decides what to sample and how often, from what was asked and what this machine has. */
#pragma once

#include "models/sample/sampler.h"

struct sample_plan {
    struct event_list events; /* holds exactly one */
    uint64_t period;          /* fixed; or 0, and the kernel steers it towards rate_hz */
    double rate_hz;           /* 0 if samples do not come by time */
    bool by_ptrace;           /* and not by perf_event */
};

int sample_plan_make(struct sample_plan *plan, const struct sampler_options *options,
                     struct error *error);
/* The same without perf_event, where CPU time is all that can be sampled. */
int sample_plan_make_for_ptrace(struct sample_plan *plan, const struct sampler_options *options,
                                struct error *error);
