/* cyclelab compute: one hot loop, and a clock read now and then to see whether time is up.
 *
 * Each step of a chain waits for the step before it, so one chain leaves most of the processor
 * idle. Independent chains overlap, and throughput rises until the multiplier is busy. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels.h"
#include "options.h"
#include "platform.h"
#include "run.h"
#include "timing.h"

enum {
    MOST_CHAINS = 16,
    STEPS_PER_CLOCK_READ = 1000
};

struct compute {
    uint64_t duration_ns, threads, chains;
    double end_seconds;
    _Atomic uint64_t iterations;
};

/* With a constant count the inner loop unrolls, and the chains stay in registers. */
#define CHAINS_CASE(count)                                                                   \
    case count:                                                                              \
        for (int step = 0; step < STEPS_PER_CLOCK_READ; step++) {                            \
            _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++) CHAIN_STEP(chain[i]); \
        }                                                                                    \
        break

PROFILED static void *compute_worker(void *argument)
{
    struct compute *compute = argument;
    uint64_t chain[MOST_CHAINS] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    uint64_t iterations = 0;
    platform_name_thread("compute");
    do {
        /* clang-format off */
        switch (compute->chains) {
            CHAINS_CASE(1);  CHAINS_CASE(2);  CHAINS_CASE(3);  CHAINS_CASE(4);
            CHAINS_CASE(5);  CHAINS_CASE(6);  CHAINS_CASE(7);  CHAINS_CASE(8);
            CHAINS_CASE(9);  CHAINS_CASE(10); CHAINS_CASE(11); CHAINS_CASE(12);
            CHAINS_CASE(13); CHAINS_CASE(14); CHAINS_CASE(15); CHAINS_CASE(16);
        }
        /* clang-format on */
        iterations += compute->chains * STEPS_PER_CLOCK_READ;
    } while (timing_now_seconds() < compute->end_seconds && !run_interrupted());
    compute->iterations += iterations;
    return NULL;
}

static void run_workers(struct compute *compute)
{
    pthread_t *threads = run_resize(NULL, compute->threads, sizeof *threads);
    for (uint64_t i = 0; i < compute->threads; i++)
        threads[i] = run_start_thread(compute_worker, compute);
    while (timing_now_seconds() < compute->end_seconds && !run_interrupted())
        timing_nap((uint64_t)(compute->end_seconds * 1e9));
    for (uint64_t i = 0; i < compute->threads; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void write_summary(FILE *output, const struct compute *compute, uint64_t elapsed_ns)
{
    uint64_t iterations = compute->iterations;
    fprintf(output,
            "{\n  \"workload\": \"compute\",\n  \"threads\": %" PRIu64 ",\n  \"chains\": %" PRIu64
            ",\n  \"duration_ns\": %" PRIu64 ",\n  \"cpu_ns\": %" PRIu64
            ",\n  \"iterations\": %" PRIu64 ",\n  \"throughput\": %.0f\n}\n",
            compute->threads, compute->chains, elapsed_ns, timing_process_cpu_ns(), iterations,
            (double)iterations * 1e9 / (double)elapsed_ns);
}

int compute_main(char **argv)
{
    static const struct usage usage = {
        "compute", "Runs chains of dependent arithmetic, and prints the steps per second as JSON.",
        "  cyclelab compute --duration=2 --threads=1 --chains=1 --quiet\n"
        "  cyclelab compute --chains=4\n"};
    struct compute compute = {.duration_ns = 2 * SECOND_NS, .threads = 1, .chains = 1};
    const char *path = NULL;
    bool quiet = false;
    const struct option_spec options[] = {
        {"duration", "TIME", OPTION_DURATION, &compute.duration_ns, "how long to run (2s)", 0, 0},
        {"threads", "N", OPTION_NUMBER, &compute.threads, "threads that run the loop (1)", 1, 1024},
        {"chains", "N", OPTION_NUMBER, &compute.chains, "independent chains in the loop (1)", 1,
         MOST_CHAINS},
        {"output", "FILE", OPTION_TEXT, &path, "write the JSON here (standard output)", 0, 0},
        {"quiet", NULL, OPTION_FLAG, &quiet, "print no progress", 0, 0},
        {0},
    };
    options_parse(&usage, options, argv);
    FILE *output = run_open_output(path);
    if (!quiet)
        fprintf(stderr, "cyclelab compute: running for %g s\n", (double)compute.duration_ns / 1e9);

    uint64_t start_ns = timing_now_ns();
    compute.end_seconds = (double)(start_ns + compute.duration_ns) / 1e9;
    run_workers(&compute);
    write_summary(output, &compute, timing_now_ns() - start_ns);
    run_close_output(output);
    return 0;
}
