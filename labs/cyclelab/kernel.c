/* cyclelab kernel: runs one loop of causes.c for a fixed number of steps, and says what a step cost
 * and which line is to blame. The work is the same in every run, so a simulator can repeat it. */
#include <inttypes.h>

#include "causes.h"
#include "options.h"
#include "run.h"
#include "timing.h"

enum {
    MILLION = 1000000,
    LAPS_OF_THE_LIST = 4
};

struct variant {
    cause_function *run;
    void (*prepare)(struct kernel_input *input);
};

/* In the order of --name's words. */
static const struct kernel {
    const char *name, *cause;
    const int *line;
    uint64_t steps; /* 0: by the length of the list */
    struct variant slow, fixed;
} kernels[] = {
    /* clang-format off */
    {"chase", "data cache miss", &chase_line, 0,
     {kernel_chase, input_scatter_list}, {kernel_chase_fixed, input_pack_values}},
    {"branch", "mispredicted branch", &branch_line, UINT64_C(30) * MILLION,
     {kernel_branch, input_draw_bytes}, {kernel_branch_fixed, input_draw_bytes}},
    {"divide", "busy execution unit", &divide_line, UINT64_C(120) * MILLION,
     {kernel_divide, NULL}, {kernel_divide_fixed, NULL}},
    {"chain", "dependency chain", &chain_line, UINT64_C(200) * MILLION,
     {kernel_chain, NULL}, {kernel_chain_fixed, NULL}},
    /* clang-format on */
};

struct outcome {
    uint64_t checksum, setup_cpu_ns, cpu_ns;
};

static struct outcome run_variant(const struct variant *variant, struct kernel_input *input)
{
    uint64_t start_ns = timing_thread_cpu_ns();
    if (variant->prepare)
        variant->prepare(input);
    uint64_t ready_ns = timing_thread_cpu_ns();
    uint64_t checksum = variant->run(input);
    return (struct outcome){checksum, ready_ns - start_ns, timing_thread_cpu_ns() - ready_ns};
}

static void write_summary(FILE *output, const struct kernel *kernel, bool fixed, uint64_t steps,
                          struct outcome outcome)
{
    fprintf(output,
            "{\n  \"workload\": \"kernel\",\n  \"name\": \"%s\",\n  \"fixed\": %s,\n"
            "  \"function\": \"kernel_%s%s\",\n  \"steps\": %" PRIu64 ",\n"
            "  \"checksum\": \"%016" PRIx64 "\",\n  \"setup_cpu_ns\": %" PRIu64 ",\n"
            "  \"cpu_ns\": %" PRIu64 ",\n  \"cpu_per_step_ns\": %.4f,\n  \"cause\": ",
            kernel->name, fixed ? "true" : "false", kernel->name, fixed ? "_fixed" : "", steps,
            outcome.checksum, outcome.setup_cpu_ns, outcome.cpu_ns,
            (double)outcome.cpu_ns / (double)steps);
    if (fixed)
        fputs("null\n}\n", output);
    else
        fprintf(output, "{\"what\": \"%s\", \"file\": \"%s\", \"line\": %d}\n}\n", kernel->cause,
                cause_file, *kernel->line);
}

int kernel_main(char **argv)
{
    static const struct usage usage = {
        "kernel", "Runs a loop that is slow for one known reason, and prints its cost as JSON.",
        "  cyclelab kernel --name=branch\n"
        "  cyclelab kernel --name=branch --fixed\n"};
    struct kernel_input input = {.nodes = input_default_nodes(), .divisor = 7};
    int chosen = 0;
    const char *path = NULL;
    bool fixed = false, quiet = false;
    const struct option_spec options[] = {
        {"name", "chase|branch|divide|chain", OPTION_CHOICE, &chosen, "the loop (chase)", 0, 0},
        {"fixed", NULL, OPTION_FLAG, &fixed, "compute the same without the cause", 0, 0},
        {"steps", "N", OPTION_NUMBER, &input.steps,
         "steps to take (a fraction of a second's worth)", 1, UINT64_C(1000000) * MILLION},
        {"output", "FILE", OPTION_TEXT, &path, "write the JSON here (standard output)", 0, 0},
        {"quiet", NULL, OPTION_FLAG, &quiet, "print no progress", 0, 0},
        {0},
    };
    options_parse(&usage, options, argv);
    const struct kernel *kernel = &kernels[chosen];
    if (input.steps == 0)
        input.steps = kernel->steps ? kernel->steps : LAPS_OF_THE_LIST * input.nodes;
    run_release_signals();
    FILE *output = run_open_output(path);
    if (!quiet)
        fprintf(stderr, "cyclelab kernel: %" PRIu64 " steps of %s\n", input.steps, kernel->name);

    struct outcome outcome = run_variant(fixed ? &kernel->fixed : &kernel->slow, &input);
    write_summary(output, kernel, fixed, input.steps, outcome);
    run_close_output(output);
    return 0;
}
