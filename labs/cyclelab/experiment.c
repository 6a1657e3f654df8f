/* cyclelab experiment: very short requests, in two arms of an experiment and three slices of
 * traffic. The program tells cst only each request's id. The arm and the slice go to a table. */
#include "experiment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "options.h"
#include "platform.h"
#include "run.h"
#include "timing.h"

static void read_options(char **argv, struct experiment_options *options, const char **path,
                         bool *quiet)
{
    static const struct usage usage = {
        "experiment",
        "Serves requests of about 0.1 ms, whose CPU time, waiting, memory and network traffic\n"
        "differ by experiment (A, B) and by slice. Prints the ground truth as JSON.",
        "  cyclelab experiment --requests=20000 --table=requests.csv --output=truth.json\n"
        "  cyclelab experiment --dispatch=loop --duration=10\n"
        "  cyclelab experiment --shift=5\n"};
    *options = (struct experiment_options){.threads = 2, .seed = 1, .scale_percent = 100};
    const struct option_spec table[] = {
        {"requests", "N", OPTION_NUMBER, &options->requests,
         "stop after N requests (20000, unless --duration is given)", 1, UINT32_MAX},
        {"duration", "TIME", OPTION_DURATION, &options->duration_ns, "how long to run", 0, 0},
        {"threads", "N", OPTION_NUMBER, &options->threads, "worker threads (2)", 1, 256},
        {"dispatch", "thread|handoff|loop", OPTION_CHOICE, &options->dispatch,
         "a request keeps its thread, moves on, or shares it (thread)", 0, 0},
        {"shift", "PERCENT", OPTION_NUMBER, &options->shift_percent,
         "move this much of the arithmetic from json_parse to render_response", 0, 30},
        {"scale", "PERCENT", OPTION_NUMBER, &options->scale_percent,
         "do this much of all work, in the same shares (100)", 100, 10000},
        {"seed", "N", OPTION_NUMBER, &options->seed, "picks each request's arm, slice and size (1)",
         0, UINT32_MAX},
        {"wait-for", "FILE", OPTION_TEXT, &options->gate_path,
         "start once FILE exists, so that a tool can attach first", 0, 0},
        {"table", "FILE", OPTION_TEXT, &options->table_path, "write the request table here, as CSV",
         0, 0},
        {"output", "FILE", OPTION_TEXT, path, "write the JSON here (standard output)", 0, 0},
        {"quiet", NULL, OPTION_FLAG, quiet, "print no progress", 0, 0},
        {0},
    };
    options_parse(&usage, table, argv);
    if (!options->duration_ns && !options->requests)
        options->requests = 20000;
}

static void wait_at_gate(const char *path)
{
    while (path && access(path, F_OK) != 0 && !run_interrupted()) {
        cst_mark("waiting"); /* the first mark makes the log that a tool attaches to */
        timing_nap(UINT64_MAX);
    }
}

static void serve(struct experiment *experiment, struct ledger *total)
{
    const struct experiment_options *options = &experiment->options;
    experiment->servers = run_resize(NULL, options->threads, sizeof *experiment->servers);
    for (uint64_t i = 0; i < options->threads; i++)
        server_open(&experiment->servers[i], experiment);
    wait_at_gate(options->gate_path);
    experiment->start_ns = timing_now_ns();
    experiment->end_ns =
        options->duration_ns ? experiment->start_ns + options->duration_ns : UINT64_MAX;
    dispatch_requests(experiment);
    for (uint64_t i = 0; i < options->threads; i++) {
        ledger_add(total, &experiment->servers[i].ledger);
        server_close(&experiment->servers[i]);
    }
    free(experiment->servers);
}

static void write_table(FILE *table, const struct experiment_options *options, uint64_t requests)
{
    fputs("request_id,experiment,slice\n", table);
    for (uint64_t id = 1; id <= requests; id++) {
        struct plan plan = plan_request(options, id);
        fprintf(table, "%" PRIu64 ",%s,%s\n", id, arm_names[plan.arm], slice_names[plan.slice]);
    }
}

static void write_truth(FILE *output, const struct experiment *experiment,
                        const struct ledger *ledger)
{
    static const char *const dispatch_names[] = {"thread", "handoff", "loop"};
    const struct experiment_options *options = &experiment->options;
    uint64_t elapsed_ns = timing_now_ns() - experiment->start_ns;
    uint64_t cpu_ns = timing_process_cpu_ns();
    fprintf(output,
            "{\n  \"workload\": \"experiment\",\n  \"pid\": %ld,\n  \"threads\": %" PRIu64
            ",\n  \"seed\": %" PRIu64 ",\n  \"dispatch\": \"%s\",\n  \"shift\": %" PRIu64
            ",\n  \"scale\": %" PRIu64 ",\n",
            (long)getpid(), options->threads, options->seed, dispatch_names[options->dispatch],
            options->shift_percent, options->scale_percent);
    fprintf(output,
            "  \"start_ns\": %" PRIu64 ",\n  \"duration_ns\": %" PRIu64
            ",\n  \"requests\": %" PRIu64 ",\n  \"cpu_ns\": %" PRIu64 ",\n",
            experiment->start_ns, elapsed_ns, ledger_total(ledger, COST_REQUESTS), cpu_ns);
    ledger_write(output, ledger, cpu_ns);
    fputs("}\n", output);
}

int experiment_main(char **argv)
{
    struct experiment experiment = {0};
    struct ledger ledger = {0};
    const char *path = NULL;
    bool quiet = false;
    read_options(argv, &experiment.options, &path, &quiet);
    const char *table_path = experiment.options.table_path;
    FILE *table = table_path ? run_open_output(table_path) : NULL;
    FILE *output = run_open_output(path);
    if (!quiet)
        fprintf(stderr, "cyclelab experiment: serving as process %ld\n", (long)getpid());

    serve(&experiment, &ledger);
    write_truth(output, &experiment, &ledger);
    if (table) {
        write_table(table, &experiment.options, ledger_total(&ledger, COST_REQUESTS));
        run_close_output(table);
    }
    run_close_output(output);
    return 0;
}
