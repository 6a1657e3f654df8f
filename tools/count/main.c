/* cst count: how many, how much?
 *
 * The kernel adds one to a counter each time that an event happens, and cst reads the totals at
 * the end. Nothing is recorded, so it costs next to nothing, and cannot say when or where.
 */
#include <string.h>

#include "cli/options.h"
#include "cli/report.h"
#include "count/output/listing.h"
#include "count/output/output.h"
#include "models/count/counts.h"
#include "recorder/counters/counters.h"

static struct {
    struct string_list events;
    uint64_t runs;
    bool list;
    struct output_options output;
} options = {.runs = 1};

static int option_separator(const char *argument, void *value, struct error *error)
{
    if (!*argument || strpbrk(argument, "\"\r\n"))
        return error_usage(error, "a separator cannot be empty, or hold a quote or a line break");
    *(const char **)value = strcmp(argument, "\\t") == 0 ? "\t" : argument;
    return 0;
}

static const struct command command = {
    .name = "count",
    .summary = "How many, how much? Totals of events",
    .description = "Counts events in a command or a process, with its threads and children. Only a "
                   "count says whether a change made a program faster. It cannot say where the "
                   "time went (cst sample) or when (cst trace).",
    .overhead = "Next to nothing for hardware and software events. A tracepoint costs a little at "
                "each hit. Without privilege, -p, -d, -I and -e cpu-migrations take a record of "
                "each context switch. Without perf_event they read /proc, for at most 2% of a CPU.",
    .takes_title = true,
    .options =
        (const struct option_spec[]){
            {'e', "event", "LIST", option_strings, &options.events,
             "count these: names, raw codes, tracepoints, {groups}; may repeat"},
            {'r', "repeat", "N", option_positive, &options.runs,
             "run N times, and show each mean with its 95% interval"},
            {'I', "interval", "MS", option_milliseconds, &options.output.interval_ns,
             "also show the counts of each interval, as it ends"},
            {'x', "field-separator", "SEP", option_separator, &options.output.separator,
             "write CSV, with this separator"},
            {0, "json", NULL, option_flag, &options.output.json, "write JSON"},
            {'o', "output", "FILE", option_strings, &options.output.paths,
             "write to a .txt, .csv, .json or .jsonl file; may repeat"},
            {0, "list", NULL, option_flag, &options.list,
             "show the events, or those that match a pattern, and whether each opens here"},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cst count -- make", "CPU time, switches, faults and, with a PMU, IPC"},
            {"cst count -r 10 -- ./program", "is a difference more than noise?"},
            {"cst count -I 1000 -p 4107", "watch a service, second by second"},
            {"cst count -e '{cycles,instructions}:u' -- ./program", "a group, in user mode"},
            {"sudo cst count -e 'syscalls:sys_enter_*read*' -- ls", "system calls by name"},
            {"cst count --list cache", "which cache events open on this machine"},
            {0},
        },
};

struct count_job {
    struct target_spec target;
    struct event_list events;
    struct notes notes;
    struct outputs outputs;
    struct recorder *recorder;
    struct counters *counters;
    struct counts totals;
    int exit_status;

    /* With -I: the totals when the last interval ended. */
    struct count_list earlier;
    uint64_t earlier_offset_ns;
};

static void check_options(const struct target_spec *target)
{
    if (options.output.json && options.output.separator)
        report_usage("give either --json or -x. To get both, use -o twice");
    if (options.list) {
        if (target->argv && target->argv[1])
            report_usage("--list takes one pattern, which comes last");
        if (options.output.separator || options.output.paths.strings.count)
            report_usage("--list writes text or --json to stdout, and takes neither -x nor -o");
        return;
    }
    options_require_target(target);
    if (options.runs > 1 && options.output.interval_ns)
        report_usage("give either -r or -I, not both");
    if (options.runs > 1 && !target->argv && !target->duration_ns)
        report_usage("-r needs -d or a command, to set the length of each run");
}

static int choose_events(struct count_job *job, struct error *error)
{
    job->events.keep_unavailable = true;
    if (!options.events.strings.count && job->target.source == SOURCE_FALLBACK)
        return event_list_parse(&job->events, COUNTERS_SOFTWARE_EVENTS, error);
    if (!options.events.strings.count)
        counters_default_events(&job->events, &job->notes);
    vector_each (text, &options.events.strings)
        if (event_list_parse(&job->events, *text, error) < 0)
            return -1;
    return 0;
}

/* The counters are never reset. An interval is the difference of two totals, so none is missed. */
static void end_interval(uint64_t now_ns, void *context)
{
    struct count_job *job = context;
    const struct count_list *totals = counters_read(job->counters);
    struct count_list changes = {0};
    for (size_t i = 0; i < totals->counts.count; i++) {
        struct count *earlier = vector_at(&job->earlier.counts, i);
        vector_push(&changes.counts, count_between(earlier, &totals->counts.items[i]));
        *earlier = totals->counts.items[i];
    }

    uint64_t offset_ns = now_ns - recorder_result(job->recorder)->start_ns;
    struct run span = {.start_ns = job->earlier_offset_ns, .end_ns = offset_ns};
    struct counts interval = {0};
    counts_add_run(&interval, &changes, &span);
    if (!outputs_interval(&job->outputs, &interval, offset_ns, now_ns) && !job->target.argv)
        recorder_stop(job->recorder);
    job->earlier_offset_ns = offset_ns;
    counts_free(&interval);
    vector_free(&changes.counts);
}

/* Returns whether another run may follow. */
static bool add_run(struct count_job *job, const struct run *run)
{
    bool cut_short = run->end == RUN_INTERRUPTED || (!job->target.argv && run->end != RUN_TIME_UP);
    if (options.output.interval_ns)
        end_interval(run->end_ns, job);
    if (cut_short && job->totals.runs)
        notes_add(&job->notes, "Run %zu was cut short, and is left out.", job->totals.runs + 1);
    else
        counts_add_run(&job->totals, counters_read(job->counters), run);

    if (run->end == RUN_INTERRUPTED && job->target.argv)
        notes_add(&job->notes, "The command was interrupted.");
    else if (run->exit_status && !cut_short && options.runs > 1)
        notes_add(&job->notes, "The mean includes runs that ended with status %d.",
                  run->exit_status);
    report_judge_run(run, true);
    if (!job->exit_status)
        job->exit_status = run->exit_status;
    return !cut_short;
}

/* Returns 1 if another run may follow, 0 if not, or -1. */
static int run_once(struct count_job *job, struct error *error)
{
    if (recorder_open(job->recorder, error) < 0)
        return -1;
    if (!counters_any_usable(job->counters)) {
        counts_add_run(&job->totals, counters_read(job->counters), NULL);
        notes_add(&job->notes, "None of the events can be counted, so nothing was measured.");
        job->exit_status = EXIT_CST_FAILED;
        outfile_keep_backups();
        return 0;
    }
    if (recorder_run(job->recorder, error) < 0)
        return -1;
    return add_run(job, recorder_result(job->recorder));
}

static int count(struct count_job *job, struct error *error)
{
    if (choose_events(job, error) < 0 ||
        outputs_open(&job->outputs, &options.output, &job->target, error) < 0)
        return -1;
    struct counters_options wanted = {
        .events = &job->events,
        .live = options.output.interval_ns != 0,
        .migrations_optional = !options.events.strings.count,
    };
    job->recorder = recorder_new(&job->target, &job->notes);
    job->counters = counters_add(job->recorder, &job->target, &wanted);
    if (wanted.live)
        recorder_add_timer(job->recorder, options.output.interval_ns, end_interval, job);

    int more = 1;
    for (uint64_t run = 0; more > 0 && run < options.runs; run++) {
        recorder_close(job->recorder);
        more = run_once(job, error);
    }
    if (more < 0 && !job->totals.runs)
        return -1;
    if (more < 0) {
        job->exit_status = report_error(error);
        notes_add(&job->notes, "Run %zu failed: %s", job->totals.runs + 1, error->message);
    }
    counts_check_cpu_time(&job->totals, &job->notes);
    return outputs_finish(&job->outputs, &job->totals, &job->notes, job->exit_status, error);
}

int main(int argc, char **argv)
{
    struct count_job job = {0};
    struct error error;
    options_parse(&command, argc, argv, &job.target);
    check_options(&job.target);

    const char *pattern = job.target.argv ? job.target.argv[0] : NULL;
    if ((options.list ? count_listing_print(pattern, options.output.json, &error)
                      : count(&job, &error)) < 0)
        job.exit_status = report_error(&error);

    recorder_free(job.recorder);
    outputs_close(&job.outputs);
    counts_free(&job.totals);
    vector_free(&job.earlier.counts);
    vector_free(&job.target.pids.ids);
    event_list_free(&job.events);
    notes_free(&job.notes);
    return job.exit_status;
}
