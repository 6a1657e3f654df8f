/* The measured evidence source: the PMU's events, sampled in the same run as the time samples.
 *
 *     struct pmu_evidence *pmu = pmu_evidence_new(recorder, stacks);
 *     ... recorder_open, recorder_run ...
 *     pmu_evidence_finish(pmu, notes);
 *     pmu_evidence_count(pmu, listing, &evidence.measured);
 */
#pragma once

#include "annotate/reasons/evidence.h"
#include "stacks/stacks.h"

struct pmu_evidence;

/* Call before the recorder is opened. NULL, with a note that says why, where no hardware event can
 * be sampled. The other functions take NULL, and then do nothing. */
struct pmu_evidence *pmu_evidence_new(struct recorder *recorder, struct stacks *stacks);
/* The recorder must have been closed. */
void pmu_evidence_free(struct pmu_evidence *pmu);

/* After the run, before the recorder is closed. Notes which events skid and which are missing. */
void pmu_evidence_finish(struct pmu_evidence *pmu, struct notes *notes);
bool pmu_evidence_has_cycles(const struct pmu_evidence *pmu);
/* Whether misses of data and of branches were both measured, so that a simulation would add little.
 */
bool pmu_evidence_is_enough(const struct pmu_evidence *pmu);
/* The listing must be of a profile in the table of `stacks`. The caller frees `by_index`.
 * Executions are as they were sampled: only their mean over a basic block can be trusted. */
void pmu_evidence_count(const struct pmu_evidence *pmu, const struct listing *listing,
                        struct count_evidence *evidence);
