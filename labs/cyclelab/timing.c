/* Clock reads, as functions of their own so that a profile shows what they cost. */
#include "timing.h"

#include <time.h>

#include "platform.h"

static const uint64_t longest_nap_ns = 20 * MILLISECOND_NS;

/* libc's clock_gettime keeps no frame pointer, which hides its caller from a frame-pointer walk.
 * This function is the one that gets hidden, and the timing_ functions stay visible. */
PROFILED static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t timing_now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

double timing_now_seconds(void)
{
    return (double)read_clock_ns(CLOCK_MONOTONIC) / 1e9;
}

uint64_t timing_thread_cpu_ns(void)
{
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t timing_process_cpu_ns(void)
{
    return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void timing_nap(uint64_t deadline_ns)
{
    uint64_t now_ns = timing_now_ns();
    if (deadline_ns <= now_ns)
        return;
    uint64_t left_ns = deadline_ns - now_ns;
    struct timespec nap = {0, (long)(left_ns < longest_nap_ns ? left_ns : longest_nap_ns)};
    nanosleep(&nap, NULL);
}
