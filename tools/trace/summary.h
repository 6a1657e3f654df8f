/* The last word of a trace: what it saw, what it could not see, and what to run next. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "trace/parts/latencies.h"
#include "trace/parts/stall_groups.h"

struct event_tally {
    const char *name;
    uint64_t count;
};

struct summary {
    struct recorder *recorder;
    const struct timeline *timeline;
    const struct timeline_options *options;
    struct idmap tallies; /* by the address of the event's name */
    struct stall_groups stalls;
    struct latencies latencies;
    bool with_histograms;
};

void summary_attach(struct summary *summary, struct recorder *recorder, struct timeline *timeline,
                    const struct timeline_options *options, bool with_histograms);
/* A progress_describer, whose context is the summary. */
void summary_describe(struct text *text, void *context);
/* After timeline_finish: notes the blind spots. */
void summary_finish(struct summary *summary);
void summary_print(const struct summary *summary, FILE *stream);
void summary_write_json(const struct summary *summary, FILE *stream);
void summary_free(struct summary *summary);
