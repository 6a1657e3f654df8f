/* Lab 11's workload: lab-indexer SECONDS [TRUTH.json]
 *
 * It uses that much CPU time in three functions, and records what each one took. */
#include "labkit/workload.h"

/* Each is another length every time, so that the loop cannot fall into step with a sampler. */
static uint64_t about_ns(double mean_ns)
{
    return (uint64_t)(mean_ns * (0.5 + drand48()));
}

KEEP_APART static void split_words(void)
{
    WORK_FOR_NS(about_ns(1200e3));
}

KEEP_APART static void stem_words(void)
{
    WORK_FOR_NS(about_ns(3600e3));
}

KEEP_APART static void merge_postings(void)
{
    WORK_FOR_NS(about_ns(1200e3));
}

static struct {
    const char *name;
    void (*run)(void);
    uint64_t cpu_ns;
} steps[] = {{"split_words", split_words, 0},
             {"stem_words", stem_words, 0},
             {"merge_postings", merge_postings, 0}};

enum {
    STEP_COUNT = sizeof steps / sizeof *steps
};

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s SECONDS [TRUTH.json]\n", program_invocation_short_name);
        return 2;
    }
    uint64_t until_ns = thread_cpu_ns() + (uint64_t)(number_argument(argv[1]) * 1e9);
    FILE *truth = open_truth(argc == 3 ? argv[2] : NULL);
    allow_tracing();
    while (thread_cpu_ns() < until_ns)
        for (int i = 0; i < STEP_COUNT; i++) {
            uint64_t begin_ns = thread_cpu_ns();
            steps[i].run();
            steps[i].cpu_ns += thread_cpu_ns() - begin_ns;
        }
    fputs("{\"cpu_ns\": {", truth);
    for (int i = 0; i < STEP_COUNT; i++)
        fprintf(truth, "%s\"%s\": %llu", i ? ", " : "", steps[i].name,
                (unsigned long long)steps[i].cpu_ns);
    fputs("}}\n", truth);
    return fclose(truth) ? 1 : 0;
}
