/* agent_subject MODE MS: uses MS of CPU time, and prints what it really used as JSON.
 *
 *   steady   one thread: three quarters in parse, a quarter in render
 *   brief    threads that live for 2 ms each
 *   dozing   eight threads that each run for 1 ms at a time
 *   zipf     20,000 Zipf-distributed stacks of depth 30. Also times its own interruptions
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

enum {
    DOZERS = 8,
    STACKS = 20000,
    DEPTH = 30,
    /* A longer gap between two readings of the clock is another thread's turn. */
    INTERRUPT_MIN_NS = 1000,
    INTERRUPT_MAX_NS = 200000
};

static long total_ms, interrupted_ns;

BURNER(parse)
BURNER(render)

static long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int has_time_left(void)
{
    return now_ns(CLOCK_PROCESS_CPUTIME_ID) < total_ms * 1000000;
}

static void *live_briefly(void *unused)
{
    parse(2);
    return unused;
}

static void *doze(void *unused)
{
    while (has_time_left()) {
        parse(1);
        usleep(10000);
    }
    return unused;
}

static void run_threads(void *(*run)(void *), int count)
{
    pthread_t threads[DOZERS];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

KEEP_APART static void watch_the_clock(void)
{
    long last = now_ns(CLOCK_MONOTONIC);
    for (long end = last + 2000000, now; last < end; last = now) {
        now = now_ns(CLOCK_MONOTONIC);
        if (now - last > INTERRUPT_MIN_NS && now - last < INTERRUPT_MAX_NS)
            interrupted_ns += now - last;
    }
}

typedef void step_function(unsigned long path, int depth);
static step_function *steps[8];

#define STEP(name)                                             \
    KEEP_APART static void name(unsigned long path, int depth) \
    {                                                          \
        volatile char locals[128] = {(char)depth};             \
        if (depth)                                             \
            steps[path % 8](path / 8, depth - 1);              \
        else                                                   \
            watch_the_clock();                                 \
        locals[1] = locals[0];                                 \
    }

STEP(step0)
STEP(step1)
STEP(step2)
STEP(step3)
STEP(step4)
STEP(step5)
STEP(step6)
STEP(step7)

static step_function *steps[8] = {step0, step1, step2, step3, step4, step5, step6, step7};

static void run_zipf(void)
{
    double sum = 0;
    for (int rank = 1; rank <= STACKS; rank++)
        sum += 1.0 / rank;
    while (has_time_left()) {
        unsigned long rank = 1;
        for (double left = drand48() * sum - 1; left > 0 && rank < STACKS;)
            left -= 1.0 / (double)++rank;
        step0(rank * 0x9e3779b97f4a7c15, DEPTH - 1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    total_ms = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "zipf") == 0)
        run_zipf();
    if (strcmp(argv[1], "dozing") == 0)
        run_threads(doze, DOZERS);
    while (strcmp(argv[1], "brief") == 0 && has_time_left())
        run_threads(live_briefly, 1);
    while (has_time_left()) {
        parse(9);
        render(3);
    }
    printf("{\"cpu_ns\": %ld, \"interrupted_ns\": %ld}\n", now_ns(CLOCK_PROCESS_CPUTIME_ID),
           interrupted_ns);
    return 0;
}
