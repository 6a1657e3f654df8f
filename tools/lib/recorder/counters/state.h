/* The inside of the counting source, shared by counters/plan.c, which chooses each event's method,
 * counters.c, which opens the counters, and counters/read.c, which turns them into counts. */
#pragma once

#include "recorder/counters/counters.h"
#include "recorder/counters/probes.h"
#include "recorder/counters/switches.h"
#include "recorder/counters/usage.h"

/* Where an event's count comes from. */
enum method {
    BY_COUNTER,
    BY_USAGE,
    BY_SWITCH_RECORDS,
    BY_PROBE_RECORDS,
    BY_NOTHING, /* only perf_event has it, and that is not to be used */
};

enum phase {
    OPENED,
    RUNNING,
    STOPPED,
};

struct slot {
    const struct event *event;
    enum method method;
    struct counter counter;
    bool refused;
    enum count_status refusal;
};

struct counters {
    struct source source;
    VECTOR(struct slot) slots;
    struct count_list totals;
    struct switch_tally tally;
    struct probe_tally probes;
    struct usage_tally usage;
    enum phase phase;
};

/* Makes a slot for each event, and adds the sources that their methods need. */
void counters_plan(struct counters *counters, const struct target_spec *target,
                   const struct counters_options *options);

static inline bool is_migration_count(const struct event *event)
{
    return event_is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS);
}

static inline struct notes *notes_of(const struct counters *counters)
{
    return recorder_notes(counters->source.recorder);
}
