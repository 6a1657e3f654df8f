/* The three models, as lab-observe uses them. Each is attached to the same recorder before it is
 * opened, finished after the run, and freed after the recorder. A zeroed one may be freed too. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "models/sample/sampler.h"
#include "models/trace/timeline.h"
#include "recorder/counters/counters.h"

struct counting {
    struct event_list events;
    struct counters *counters;
};

int counting_attach(struct counting *counting, struct recorder *recorder,
                    const struct target_spec *target, struct error *error);
void counting_finish(struct counting *counting, struct recorder *recorder, FILE *json);
void counting_free(struct counting *counting);

struct sampling {
    struct stacks *stacks;
    struct sampler *sampler;
    VECTOR(struct sample) samples;
};

int sampling_attach(struct sampling *sampling, struct recorder *recorder, struct error *error);
/* Writes each sample to `lines` as {time_ns, tid, stack}, and their sum to `folded`. */
void sampling_finish(struct sampling *sampling, FILE *lines, FILE *folded);
void sampling_free(struct sampling *sampling);

struct tracing {
    struct event_list tracepoints; /* empty where they are not permitted */
    struct timeline *timeline;
    struct text line;
    FILE *lines;
};

/* Entries are written to `lines` as they come. */
void tracing_attach(struct tracing *tracing, struct recorder *recorder, struct stacks *stacks,
                    FILE *lines);
void tracing_free(struct tracing *tracing);
