/* The sampling model on a recorder: every so often, note the stack of whatever is running.
 *
 *     struct stacks *stacks = stacks_new(recorder);
 *     struct sampler *sampler = sampler_new(recorder, stacks, &options, &error);
 *     ... recorder_open, recorder_run ...
 *     struct profile *profile = sampler_finish(sampler);
 */
#pragma once

#include "profile/profile.h"
#include "recorder/perf/stream.h"
#include "stacks/stacks.h"

enum {
    SAMPLER_DEFAULT_HZ = 1000,
    SAMPLER_PTRACE_HZ = 250 /* without perf_event, where a sample costs far more */
};

enum call_graph {
    CALL_GRAPH_AUTO, /* unwind a copy of the stack, and follow frame pointers beyond its end */
    CALL_GRAPH_FRAME_POINTERS,
    CALL_GRAPH_DWARF, /* only unwind the copy */
    CALL_GRAPH_NONE,
};

/* All zeroes asks for the defaults. */
struct sampler_options {
    const char *event;     /* NULL for the CPU clock */
    uint64_t frequency_hz; /* samples for each second of CPU time */
    uint64_t period;       /* or exactly one sample in so many events */
    unsigned
        rate_multiplier; /* without either, so many times the default rate, as far as allowed */
    bool no_jitter;
    bool period_built_in;      /* the user cannot change it, so no note advises that */
    bool kernel_accounted_for; /* by the caller, so no note says that it is left out */
    enum call_graph call_graph;
    uint32_t stack_bytes; /* to copy; 0 for as many as the rate allows */
    size_t ring_bytes;    /* for each CPU; 0 for the default */
    bool listeners_only;  /* the profile gets no rows, so that it does not grow */
    /* If set, sees each sample as it is added to the profile. Its stack has no names yet. */
    void (*on_sample)(const struct sample *sample, void *context);
    void *context;
};

struct sampler;

struct sampler *sampler_new(struct recorder *recorder, struct stacks *stacks,
                            const struct sampler_options *options, struct error *error);
/* Frees its profile too. The recorder must have been closed. */
void sampler_free(struct sampler *sampler);

/* One more that sees each sample, as `on_sample` does. */
void sampler_add_listener(struct sampler *sampler, void (*listener)(const struct sample *, void *),
                          void *context);
const struct event *sampler_event(const struct sampler *sampler);
/* The source of its samples, gaps and losses. */
const struct source *sampler_source(const struct sampler *sampler);
/* During the run, for sampling in windows: no samples are taken while it rests. */
void sampler_pause(struct sampler *sampler, bool paused);

/* The profile so far, without names. */
struct profile *sampler_profile(struct sampler *sampler);
/* After the run: names the frames, and adds notes on what the profile cannot show. */
struct profile *sampler_finish(struct sampler *sampler);
