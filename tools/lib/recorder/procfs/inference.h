/* Works out a thread's switches from two looks at it. Part of proc_switches.
 *
 * A change of state is dated halfway between the looks. That is off by half a round at most, and
 * fair on average even to waits too short to be seen one by one. But the end of a wait should
 * precede the marks that the thread makes on waking. So a long wait ends at the last look that saw
 * it. A shorter one would lose too much of its length that way: if two looks saw it, its end takes
 * its place among the records at the last of them, and carries the date with it.
 *
 * A sleep counts as unbroken only while the thread's count of turns on a CPU stands still, so short
 * ones never add up to a stall.
 */
#pragma once

#include "recorder/procfs/procfs.h"

struct look {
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
    struct look last;
    enum inferred_state state;
    uint64_t since_ns;    /* of the latest switch */
    uint64_t progress_ns; /* when it was last known to have run */
    bool unchanged;       /* the last look found no switch */
};

struct inferred_switch {
    enum inferred_state state;
    uint64_t time_ns, likely_ns; /* as in a RECORD_SWITCH */
};

struct inferred {
    bool gap; /* the looks were too far apart to tell what it did between them */
    size_t count;
    struct inferred_switch switches[4];
};

/* Looks more than `late_ns` apart are judged by the scheduler's accounts alone, or give a gap. */
struct inferred inference_add(struct inference *thread, const struct look *now, uint64_t late_ns);
