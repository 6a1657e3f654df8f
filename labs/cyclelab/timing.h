/* Clocks. Points in time are on CLOCK_MONOTONIC, like the records of cst, so the two compare. */
#pragma once

#include <stdint.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

uint64_t timing_now_ns(void);
double timing_now_seconds(void);
uint64_t timing_thread_cpu_ns(void);
uint64_t timing_process_cpu_ns(void);

/* Sleeps until `deadline_ns`, but for 20 ms at most. Threads that only wait call this in a loop,
 * so that the only long sleeps in a trace are the stalls. */
void timing_nap(uint64_t deadline_ns);
