/* BURNER(name) defines a function that uses a given amount of its thread's CPU time, nearly all of
 * it in its own instructions. */
#pragma once

#include <time.h>

#ifdef __clang__
#define KEEP_APART __attribute__((noinline))
#else
#define KEEP_APART __attribute__((noipa))
#endif

static inline long cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define BURN(ms)                                                                    \
    for (long burn_until = cpu_time_us() + (ms)*1000L; cpu_time_us() < burn_until;) \
        for (int burn_step = 0; burn_step < 400000; burn_step++)                    \
    __asm__ volatile("")

#define BURNER(name)              \
    KEEP_APART void name(long ms) \
    {                             \
        BURN(ms);                 \
    }
