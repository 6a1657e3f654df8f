/* The last word of a trace: what it saw, what it could not see, and what to run next. */
#pragma once

#include <stdio.h>

#include "analysis/timeline.h"
#include "base/text.h"

struct event_tally {
    const char *name;
    uint64_t count;
};

struct long_stall {
    uint64_t duration_ns;
    struct text line;
};

enum {
    LONGEST_STALLS = 5
};

struct summary {
    struct recorder *recorder;
    const struct timeline *timeline;
    const struct timeline_options *options;
    struct idmap tallies; /* by the address of the event's name */
    struct long_stall longest[LONGEST_STALLS];
    uint64_t stalled_ns;
};

void summary_attach(struct summary *summary, struct recorder *recorder, struct timeline *timeline,
                    const struct timeline_options *options);
/* After timeline_finish: notes the blind spots. */
void summary_finish(struct summary *summary);
void summary_print(const struct summary *summary, FILE *stream);
void summary_write_json(const struct summary *summary, FILE *stream);
void summary_free(struct summary *summary);
