/* Counts from the kernel's own accounting, which needs no perf_event: rusage for a command that has
 * ended, /proc for what still runs, and cpu.stat for a cgroup's CPU time. */
#pragma once

#include "core/counter.h"
#include "recorder/counters/poll.h"
#include "recorder/recorder.h"

/* All zeroes is a tally that nothing is asked of. */
struct usage_tally {
    bool wanted;
    bool polling; /* rusage will not do, so /proc is read throughout the run */
    struct usage_poll poll;
    uint64_t next_poll_ns;
    bool system_known[QUANTITIES]; /* kept for the machine or the cgroup as a whole */
    uint64_t system_start[QUANTITIES], system_now[QUANTITIES];
};

/* Whether the accounting has this event for such a target. */
bool usage_has_event(const struct event *event, const struct target_spec *target);

void usage_tally_start(struct usage_tally *tally, const struct target *target);
/* Polls /proc if that is due. The more there is to read, the longer the interval between polls. */
void usage_tally_tick(struct usage_tally *tally, const struct target *target);
/* Brings it up to this moment. */
void usage_tally_update(struct usage_tally *tally, const struct target *target);
/* Fills in a count as of the last update, and notes its source's blind spots. */
void usage_tally_read(const struct usage_tally *tally, const struct target *target,
                      struct count *count, struct notes *notes);
