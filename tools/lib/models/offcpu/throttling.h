/* Knows when the target's cgroup had used up its CPU quota.
 *
 * A throttled thread looks like any other that is waiting for a CPU. Only the group's own account
 * tells them apart, so where there is a quota that account is read every few milliseconds.
 */
#pragma once

#include "recorder/recorder.h"

struct throttling;

/* Call before recorder_open. */
struct throttling *throttling_attach(struct recorder *recorder);
void throttling_free(struct throttling *throttling);

/* Whether throttling accounts for at least half of a recent wait. */
bool throttling_explains(struct throttling *throttling, uint64_t start_ns, uint64_t duration_ns);
