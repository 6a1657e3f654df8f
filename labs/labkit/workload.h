/* What the labs' small workloads have in common. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* The function keeps its name and its frame: it is not inlined, cloned or merged with its twin. */
#ifdef __clang__
#define KEEP_APART __attribute__((noinline))
#else
#define KEEP_APART __attribute__((noipa))
#endif

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The clock of all of cst's records. */
static inline uint64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* Stands still while the thread waits, so other load does not move it. It takes a system call. */
static inline uint64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* A fixed amount of work, of about a nanosecond a step. It is a macro so that a profile shows the
 * function that it stands in, and no inlined helper. */
#define WORK(steps)                                                              \
    for (uint64_t work_left = (steps), work_value = 1; work_left; work_left--) { \
        work_value = work_value * 6364136223846793005u + 1;                      \
        __asm__ volatile("" : "+r"(work_value));                                 \
    }

/* Works until the thread has used that much more CPU time, to within some 50 microseconds. */
#define WORK_FOR_NS(duration_ns)                                                               \
    for (uint64_t work_until = thread_cpu_ns() + (duration_ns); thread_cpu_ns() < work_until;) \
    WORK(50000)

static inline void sleep_ns(uint64_t duration_ns)
{
    struct timespec left = {(time_t)(duration_ns / 1000000000), (long)(duration_ns % 1000000000)};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

/* Lets `cst -p` read this process's stacks where Yama would forbid it. */
static inline void allow_tracing(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0L, 0L, 0L);
}

/* A number of 0 or more from the command line. Anything else ends the program. */
static inline double number_argument(const char *text)
{
    char *rest;
    double number = strtod(text, &rest);
    if (rest == text || *rest || !(number >= 0 && number < 1e15)) {
        fprintf(stderr, "%s: '%s' is not a number of 0 or more\n", program_invocation_short_name,
                text);
        exit(2);
    }
    return number;
}

/* Where the ground truth goes: the file at `path`, or stdout for NULL. */
static inline FILE *open_truth(const char *path)
{
    FILE *file = path ? fopen(path, "w") : stdout;
    if (!file) {
        fprintf(stderr, "%s: cannot write %s: %s\n", program_invocation_short_name, path,
                strerror(errno));
        exit(1);
    }
    return file;
}
