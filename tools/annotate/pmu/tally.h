/* From samples of hardware events to totals for each instruction. Part of pmu_evidence.
 * It opens nothing, so a test can feed it any PMU's records. */
#pragma once

#include "annotate/pmu/choice.h"
#include "annotate/reasons/evidence.h"
#include "base/idmap.h"

struct tallied_event {
    struct pmu_choice choice;
    struct idmap by_frame; /* of uint64_t: samples */
    uint64_t samples, exact_samples;
    /* For the caller to fill in after the run. */
    uint64_t counted;    /* what the counter read, sampled or not */
    uint64_t running_ns; /* for which it had a counter */
    uint64_t target_ns;  /* for which the target ran on its kind of core */
};

/* All zeroes is an empty one. */
struct pmu_tally {
    VECTOR(struct tallied_event) events;
    uint64_t lost, throttled;
};

void pmu_tally_free(struct pmu_tally *tally);
/* `stack` is EMPTY_STACK for a sample outside user code. `exact`: the CPU vouches for its place. */
void pmu_tally_add(struct tallied_event *event, const struct stack_table *table, stack_id stack,
                   bool exact);

/* The rest is for after the run. */

/* Whether its event worked, on each kind of core that the target spent a good part of its time on.
 */
bool pmu_tally_has(const struct pmu_tally *tally, enum pmu_role role);
/* Of the whole target, or NAN. */
double pmu_tally_total(const struct pmu_tally *tally, enum pmu_role role);
void pmu_tally_count(const struct pmu_tally *tally, const struct listing *listing,
                     struct count_evidence *evidence);
void pmu_tally_describe(const struct pmu_tally *tally, struct notes *notes);

enum event_outcome {
    EVENT_WORKED,
    EVENT_NOT_NEEDED, /* the target never ran on its kind of core */
    EVENT_NEVER_RAN,
    EVENT_READ_ZERO,
    EVENT_NEVER_FIRED,
};

enum event_outcome tallied_event_outcome(const struct tallied_event *event);
bool tallied_event_skids(const struct tallied_event *event);
