/* Adds up what /proc shows of the target's processes, by polling it.
 *
 * A process's CPU time and faults include those of its ended threads, and pass to the parent that
 * waits for it. Switches and migrations are kept for each thread, and vanish with it.
 */
#pragma once

#include "base/idmap.h"
#include "recorder/target/target.h"

/* What the kernel accounts for even when nobody counts. */
enum quantity {
    CPU_NS,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    SWITCHES,
    MIGRATIONS,
    QUANTITIES
};

struct polled_process;

/* All zeroes, with `wants_threads` set as needed, is a poll that has not begun. */
struct usage_poll {
    bool wants_threads; /* switches or migrations are asked for */
    uint64_t totals[QUANTITIES];
    bool missed_threads;   /* one ended, and took its last switches and migrations with it */
    bool missed_processes; /* one ended, and no watched parent got its last time and faults */

    uint64_t polls, start_boot_ns;
    VECTOR(struct polled_process) processes; /* parents before their children */
    struct idmap known;                      /* their ids, as a set */
    uint64_t seen[QUANTITIES];               /* in living processes */
    uint64_t inherited[QUANTITIES];          /* what parents got from children they waited for */
    uint64_t seen_before[QUANTITIES];        /* the part of that which was seen while they lived */
};

/* The first call is the starting point. Later ones bring `totals` up to date. */
void usage_poll_update(struct usage_poll *poll, const struct target *target);
/* Makes it a poll that has not begun, and releases its memory. */
void usage_poll_reset(struct usage_poll *poll);
