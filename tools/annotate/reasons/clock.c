/* Without a PMU nothing counts cycles, and the nominal frequency is not the one that a core runs
 * at. But an addition that waits for the last takes one cycle on every processor. */
#include <math.h>

#include "annotate/reasons/reasons.h"
#include "base/clock.h"

enum {
    TRIALS = 100,
    ITERATIONS = 10000,
    ADDITIONS = 8,
};

/* The step is hidden from the compiler: some processors fold additions of a constant. */
#define ADD(sum, step) __asm__ volatile(ADD_TEXT : "+r"(sum) : "r"(step))
#if defined(__x86_64__)
#define ADD_TEXT ".rept 8\nadd %1, %0\n.endr"
#elif defined(__aarch64__)
#define ADD_TEXT ".rept 8\nadd %0, %0, %1\n.endr"
#endif

double reasons_measure_cycle_ns(void)
{
#ifdef ADD_TEXT
    double least_ns = INFINITY; /* the trial that was disturbed least */
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t start_ns = clock_now_ns(), sum = 0;
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            ADD(sum, start_ns);
        least_ns = fmin(least_ns, (double)(clock_now_ns() - start_ns));
    }
    return least_ns / (ITERATIONS * ADDITIONS);
#else
    return 0;
#endif
}
