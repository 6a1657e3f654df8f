#include "report/options.h"

#include <string.h>

#include "cli/report.h"

enum {
    DEFAULT_TOP = 15
};

static const struct example EXAMPLES[] = {
    {"cst report run.cst", "Show the functions of a recording, and where its requests' time went."},
    {"cst report run.cst --requests requests.csv --where 'experiment=B,latency_class=slow' -o "
     "slow.html",
     "Draw what the slow requests of experiment B did."},
    {"cst report run.cst --requests requests.csv --by experiment --metric memory",
     "Compare the memory that each arm's requests touch."},
    {"cst report run.cst --from 2s --to 3s --metric wait",
     "See what was waited for in one second."},
    {"cst report cpu.pb.gz -o cpu.folded -o cpu.svg", "Convert another tool's profile."},
    {"cst report stalls.cst --events --where 'duration_ms>100'",
     "List the long events of a trace."},
    {"cst report --server http://localhost:4040 --query '{service=\"edge\"}' --from 21:45 --to "
     "21:50 --by host",
     "See what a service was doing at 21:47, on each machine."},
    {0},
};

/* "experiment, slice" is two keys. The list owns its strings. */
static int option_keys(const char *argument, void *value, struct error *error)
{
    struct string_list *keys = value;
    for (const char *at = argument;; at++) {
        at += strspn(at, " ");
        size_t span = strcspn(at, ","), length = span;
        while (length && at[length - 1] == ' ')
            length--;
        if (!length)
            return error_usage(error, "'%s' lacks a key; give one such as thread or latency_class",
                               argument);
        vector_push(&keys->strings, xstrndup(at, length));
        at += span;
        if (!*at)
            return 0;
    }
}

static void check(const struct report_options *options)
{
    const struct query_options *asked = &options->asked;
    bool shapes = options->outputs.strings.count || options->by.strings.count || asked->metric;
    bool selects = asked->where.conditions.count || asked->from.kind || asked->to.kind ||
                   asked->request_tables.strings.count || asked->request_logs.strings.count;
    if (options->remote && (options->info || options->events || options->inputs.strings.count > 1))
        report_usage("a fleet is asked by itself, without other files, --info or --events");
    if (!options->inputs.strings.count && !options->remote)
        report_usage("name a recording, a folded file, a pprof file or a perf.data, or give "
                     "--server. `cst sample -o run.cst -- COMMAND` makes a recording; "
                     "`cst report --help` has examples.");
    if (options->info &&
        (options->events || shapes || selects || options->inputs.strings.count > 1))
        report_usage("--info describes all of one recording, and takes no other option but --json");
    if (options->events && shapes)
        report_usage("--events lists them on the standard output. To group or draw events, use "
                     "--metric events with --by or -o");
}

void report_options_parse(struct report_options *options, int argc, char **argv)
{
    options->top = DEFAULT_TOP;
    const struct option_spec specs[] = {
        {0, "by", "KEYS", option_keys, &options->by,
         "one group for each value of these labels: experiment,latency_class; may repeat"},
        {'o', "output", "FILE", option_strings, &options->outputs,
         "write the selection as .folded, .svg, .html, .pb.gz (pprof), .json or .cst; may repeat"},
        {0, "annotate", NULL, option_flag, &options->annotate,
         "with -o NAME.html, write NAME.code.html too, and link functions to their instructions"},
        {0, "json", NULL, option_flag, &options->json, "print the result as JSON"},
        {0, "top", "N", option_positive, &options->top,
         "show N functions and groups (default: 15)"},
        {0, "info", NULL, option_flag, &options->info,
         "describe a recording: its command, machine, streams, counts and labels"},
        {0, "events", NULL, option_flag, &options->events, "list a recording's events and stalls"},
        {0},
    };
    const struct command command = {
        .name = "report",
        .summary = "which requests, threads or times?",
        .description =
            "Reads recordings (.cst), folded stacks, pprof and perf.data, and adds them up; - is "
            "the "
            "standard input. It keeps the part that you select, and shows its functions, each with "
            "its margin of error. In a recording each sample is joined with the request that its "
            "thread was working on, so any column of a table of requests can select or group. With "
            "--server, or given the database of `cst agent` or `cst serve`, it asks a fleet.",
        .options = specs,
        .shared_options = query_options_table(&options->asked),
        .examples = EXAMPLES,
        .takes_no_target = true,
        .takes_title = true,
        .operands = "FILE...",
        .files = &options->inputs,
    };
    options_parse(&command, argc, argv, NULL);
    const char *path = NULL;
    vector_each (input, &options->inputs.strings)
        path = !path || fleet_store_is_sqlite(*input) ? *input : path;
    options->remote = query_options_remote(&options->asked, path);
    check(options);
}

void report_options_free(struct report_options *options)
{
    vector_each (key, &options->by.strings)
        free((char *)*key);
    vector_free(&options->by.strings);
    vector_free(&options->inputs.strings);
    vector_free(&options->outputs.strings);
    query_options_free(&options->asked);
}
