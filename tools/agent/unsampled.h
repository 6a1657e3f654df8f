/* The CPU time that no sample can stand for.
 *
 * When processes are watched, each thread has a timer of its own on each CPU, and what is left on
 * those when the thread ends is never sampled. At 20 samples a second, a script whose steps take
 * 10 ms each would hardly show. Nor, without privilege, would time in the kernel. But the same
 * events also count all the time, so the difference can be booked, under a name that says so.
 *
 * A machine or a cgroup has one timer for each CPU, and needs none of this. */
#pragma once

#include "recorder/source.h"

/* Fill in the first three members; the rest starts as zeroes. */
struct unsampled_time {
    const struct source *source; /* a perf stream, or NULL if there is nothing to compare with */
    uint64_t period_ns;
    bool kernel_hidden;

    uint64_t count_ns;  /* as last read */
    int64_t owed_ns;    /* counted, and not yet stood for */
    uint64_t allowance; /* the most periods that ended threads can have taken with them */
};

/* Reads the count. What it has grown by is owed if it was `watched`. */
void unsampled_time_read(struct unsampled_time *unsampled_time, bool watched);
/* Samples that were taken or lost. */
void unsampled_time_pay(struct unsampled_time *unsampled_time, uint64_t samples);
void unsampled_time_thread_ended(struct unsampled_time *unsampled_time);
/* How many periods to book now, under the frame `*label`. */
uint64_t unsampled_time_settle(struct unsampled_time *unsampled_time, const char **label);
