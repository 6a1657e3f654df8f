/* Finds how far the target's CLOCK_MONOTONIC is ahead of cst's, as it is in another time namespace.
 * A request log is on the target's clock, which can be asked for only while that lives. */
#pragma once

#include "base/idmap.h"
#include "recorder/recorder.h"

/* Begins as all zeroes. */
struct target_clock {
    int64_t lead_ns; /* of the first process that has any */

    unsigned asked;
    struct idmap waiting; /* the processes that are still to be asked */
};

void target_clock_attach(struct target_clock *clock, struct recorder *recorder);
void target_clock_free(struct target_clock *clock);
