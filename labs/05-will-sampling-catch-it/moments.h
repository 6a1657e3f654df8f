/* Spins and sleeps of known lengths, for the three workloads of lab 5. */
#pragma once

#include "labkit/workload.h"

/* A longer jump of the clock means that the thread had lost its CPU. */
#define LONGEST_STEP_NS 100000
#define STEPS_PER_LOOK 3000

/* Uses `length_ns` of CPU time, and adds what it really used to `total_ns`. A macro, so that
 * samples name the function that it stands in. The thread's CPU clock would be simpler, but reading
 * that is a system call, and an ordinary user's profile drops the samples that land in the kernel.
 */
#define USE_CPU(length_ns, total_ns)                                                               \
    for (uint64_t goal_ns = (total_ns) + (length_ns), last_ns = now_ns(); (total_ns) < goal_ns;) { \
        WORK(STEPS_PER_LOOK)                                                                       \
        uint64_t step_ns = now_ns() - last_ns;                                                     \
        last_ns += step_ns;                                                                        \
        (total_ns) += step_ns < LONGEST_STEP_NS ? step_ns : 0;                                     \
    }

/* Returns how long it really was away, which includes any wait for a CPU afterwards. */
static inline uint64_t stay_asleep(uint64_t length_ns)
{
    uint64_t start_ns = now_ns();
    sleep_ns(length_ns);
    return now_ns() - start_ns;
}
