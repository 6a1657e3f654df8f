/* From a session to findings. Each kind has a rule on the measurements; docs/reference/triage.md
 * lists them.
 *
 * A finding's weight is the time that it costs for each second of the run, times a factor for how
 * surely it is a cause and not a symptom. Rare, long hold-ups come first whatever they add up to:
 * they are what users notice, and what no average shows.
 */
#pragma once

#include "triage/bursts.h"
#include "triage/findings.h"

/* `target` is the arguments that name it again, quoted for a shell: "-p 4107", "-- ./server". */
void diagnose(const struct session *session, const char *target, struct findings *findings);

/* The rest is shared by the rules, in diagnose_*.c. */

#define RARE_WEIGHT 1000.0

struct diagnosis {
    const struct session *session;
    const char *target;
    double run_ns;
    struct own_code own;
    struct burst_list bursts;
    struct findings *findings;
};

/* Adds a finding, for the rule to fill in. It is valid until the next is added. */
struct finding *diagnosis_add(struct diagnosis *diagnosis, enum finding_kind kind,
                              string_id function, stack_id stack);
void diagnose_bursts(struct diagnosis *diagnosis);
void diagnose_kernel_time(struct diagnosis *diagnosis);
void diagnose_hot_code(struct diagnosis *diagnosis);
void diagnose_starvation(struct diagnosis *diagnosis);
void diagnose_sleeps(struct diagnosis *diagnosis);
