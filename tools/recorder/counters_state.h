/* The inside of the counting source, shared by counters.c, which opens the counters, and
 * counters_read.c, which turns them into counts. */
#pragma once

#include "recorder/counters.h"
#include "recorder/counters_probes.h"
#include "recorder/counters_switches.h"

/* Where an event's count comes from. */
enum method {
    BY_COUNTER,
    BY_RUSAGE,
    BY_SWITCH_RECORDS,
    BY_PROBE_RECORDS,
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
    enum phase phase;
};

static inline struct notes *notes_of(const struct counters *counters)
{
    return recorder_notes(counters->source.recorder);
}
