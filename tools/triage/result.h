/* All that one run of triage found. Every output is made from this, and it owns nothing.
 *
 * Times are CLOCK_MONOTONIC: subtract run->start_ns for an offset. Stacks are named, and belong to
 * profile->table.
 */
#pragma once

#include "analysis/counts.h"
#include "analysis/findings.h"
#include "analysis/lanes.h"
#include "analysis/wait.h"
#include "profile/profile.h"

enum {
    TRIAGE_STALLS_MAX = 256
};

/* One long wait. */
struct triage_stall {
    int32_t tid;
    uint64_t start_ns, duration_ns;
    enum wait_kind kind;
    bool idle;      /* the thread had nothing to do */
    stack_id stack; /* or EMPTY_STACK */
};

struct triage_result {
    const char *title; /* the command or process */
    const struct run *run;
    const struct findings *findings;
    const struct counts *counts;
    const struct profile *profile; /* of CPU time; it keeps time */
    const struct lanes *lanes;
    const struct triage_stall *stalls; /* the longest, in time order; idle ones give way first */
    size_t stall_count;
    const char *watch_command; /* `cst trace --stalls ...`, for a longer watch */
    const struct notes *notes;
};
