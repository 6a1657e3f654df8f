/* What the files of the timeline share. timeline.c has the sources, timeline_route.c passes
 * their records on, and timeline_events.c and timeline_marks.c make entries of them. */
#pragma once

#include "models/trace/pairs.h"
#include "models/trace/timeline.h"

struct listener {
    timeline_listener *function;
    void *context;
};

/* What is worked out once for each of options.events. */
struct event_plan {
    struct event_use use;
    struct trace_fields *fields; /* NULL unless it is a tracepoint */
    enum pair_family family;     /* PAIR_NONE unless both ends are traced */
    bool is_return;
    const struct event *entry_event;
};

struct timeline {
    struct recorder *recorder;
    struct timeline_options options;
    const struct source *events, *switches, *marks; /* each NULL unless it is needed */
    struct stacks *stacks;                          /* likewise */
    struct waits *waits;
    struct event_plan *plans;
    struct idmap syscalls; /* by number: the name and arguments of each that was seen */
    struct pair_tracker pairs;
    struct span_tracker spans;
    struct stall_finder stalls;
    struct timeline_totals totals;
    VECTOR(struct listener) listeners;
};

struct timeline_entry timeline_entry_of(enum entry_kind kind, const struct record *record);
/* Completes the entry, and gives it to the listeners if it passes `filter`, which may be NULL. */
void timeline_deliver(struct timeline *timeline, struct timeline_entry *entry,
                      const struct filter *filter);

/* The recorder's sink and the stall finder's. Their context is the timeline. */
void timeline_route_record(const struct record *record, void *context);
void timeline_route_stall(const struct stall *stall, void *context);
/* Once the run is over. */
void timeline_route_missed_switches(struct timeline *timeline);

void timeline_events_prepare(struct timeline *timeline);
void timeline_events_add(struct timeline *timeline, const struct record *record);
void timeline_events_free(struct timeline *timeline);

void timeline_marks_add(struct timeline *timeline, const struct record *record);
