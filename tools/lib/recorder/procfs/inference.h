/* Works out a thread's context switches from two polls of /proc. Part of switches.c.
 *
 * A change of state is dated halfway between the polls. That is wrong by half a round at most, and
 * unbiased even for waits that are too short to be seen one by one.
 *
 * The end of a wait is an exception, because it has to precede the marks that the thread makes on
 * waking. So a long wait ends at the last poll that saw it. A shorter wait would lose too much of
 * its length that way. If two polls saw it, its end is put in order at the second of them, and
 * carries the halfway time in `likely_ns`.
 *
 * A sleep counts as unbroken only while the thread's count of time slices stays the same, so short
 * sleeps never add up to a stall.
 */
#pragma once

#include "recorder/procfs/procfs.h"

/* What one poll found. */
struct reading {
    uint64_t began_ns, ended_ns; /* the rest was read between these */
    struct task_schedule schedule;
    bool asleep;
};

enum inferred_state {
    INFERRED_RUNNING,
    INFERRED_ASLEEP, /* until it is on a CPU again, as with the kernel's own records */
    INFERRED_QUEUED,
};

/* All zeroes but `last` is a running thread. */
struct inference {
    struct reading last;
    enum inferred_state state;
    uint64_t since_ns;    /* of the latest switch */
    uint64_t progress_ns; /* when it was last known to have run */
    bool unchanged;       /* the last poll found no switch */
};

struct inferred_switch {
    enum inferred_state state;
    uint64_t time_ns, likely_ns; /* as in a RECORD_SWITCH */
};

struct inferred {
    bool gap; /* the polls were too far apart to tell what it did between them */
    size_t count;
    struct inferred_switch switches[4];
};

/* Polls more than `late_ns` apart are judged by the scheduler's accounts alone, or give a gap. */
struct inferred inference_add(struct inference *thread, const struct reading *now,
                              uint64_t late_ns);
