/* cst trace: which events occurred, and when.
 *
 * A count keeps a total, and a sample keeps one event in many. A trace keeps every one, with its
 * time, so it alone shows something that is rare or brief. It pays for each event, and is blind to
 * whatever was not asked for.
 */
#include <errno.h>

#include "base/clock.h"
#include "capture/models.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/recording_option.h"
#include "cli/report.h"
#include "trace/output/denial.h"
#include "trace/output/files.h"
#include "trace/output/listing.h"
#include "trace/parts/selection.h"
#include "trace/summary.h"

#define DEFAULT_STALL_NS (100 * NS_PER_MS)

/* These options are kept in their order, since a filter binds to the one before it. */
enum ask_kind {
    ASK_EVENTS,
    ASK_SYSCALLS,
    ASK_FUNCTION,
    ASK_STALLS,
    ASK_FILTER
};

struct ask {
    enum ask_kind kind;
    const char *argument;
};

static struct {
    VECTOR(struct ask) asks;
    struct string_list paths;
    uint64_t stall_threshold_ns, flight_ns;
    const char *summary_path, *recording;
    bool json, list, stacks, histograms;
} given;

static int option_ask(const char *argument, void *value, struct error *error)
{
    enum ask_kind kind = *(enum ask_kind *)value;
    vector_push(&given.asks, (struct ask){kind, argument});
    return kind == ASK_STALLS ? option_duration(argument, &given.stall_threshold_ns, error) : 0;
}

#define ASK(kind)                \
    option_ask, &(enum ask_kind) \
    {                            \
        ASK_##kind               \
    }

static const struct option_spec options[] = {
    {'e', "event", "LIST", ASK(EVENTS),
     "events to record: tracepoints (globs and bare names too), uprobe:PATH:FUNC, "
     "uretprobe:PATH:FUNC, usdt:PATH:NAME, page-faults, cst:mark, cst:span, "
     "cst:request, cst:switch; may repeat"},
    {0, "syscalls", "[=LIST]", ASK(SYSCALLS),
     "each system call, or those listed, with its arguments, result and duration"},
    {0, "func", "[PATH:]FUNC", ASK(FUNCTION),
     "each call of a function, with its arguments, result and duration; may repeat"},
    {0, "filter", "EXPR", ASK(FILTER),
     "keep what matches, as in 'fd == 3 && duration_ns > 1ms'; binds to the option before it, or "
     "to all if it comes first"},
    {'g', "stacks", NULL, option_flag, &given.stacks, "take a stack with each event and call"},
    {0, "hist", NULL, option_flag, &given.histograms,
     "histograms of the durations; without -o, in place of the lines"},
    {0, "stalls", "TIME", ASK(STALLS),
     "report each time that a thread sleeps, waits for a CPU or spins for this long"},
    {0, "flight", "TIME", option_duration, &given.flight_ns,
     "keep the last TIME in memory, and write it only when a stall occurs"},
    {'o', "output", "FILE", option_strings, &given.paths,
     "write the trace as .txt, .jsonl, .json (Perfetto) or .cst (a recording); may repeat"},
    {0, "json", NULL, option_flag, &given.json, "show the trace as JSON lines"},
    {0, "summary", "FILE", option_string, &given.summary_path, "write the totals as JSON"},
    {0, "list", NULL, option_flag, &given.list,
     "list the events that can be traced, or those that match the word after it"},
    {0},
};

static const struct example examples[] = {
    {"cst trace -- ./server", "its marks, spans and requests, and stalls over 100 ms"},
    {"cst trace --stalls 200ms -p 4107 -d 5m", "watch a running process for a rare stall"},
    {"sudo cst trace -e 'sys_enter_open*' -- ls", "each file that a command opens"},
    {"sudo cst trace -e 'sched:*' -o sched.jsonl -- make", "the scheduler's events, for a script"},
    {"sudo cst trace --syscalls --filter 'duration_ns > 1ms' -g -p 4107",
     "slow calls, and who made them"},
    {"sudo cst trace --func parse --hist -- ./server", "how long one function takes"},
    {"sudo cst trace --list sched", "the scheduler's tracepoints"},
    {0},
};

static const struct command command = {
    .name = "trace",
    .summary = "record which events occurred, and when",
    .description =
        "Shows each event with its time, thread and fields, in time order. Asked for none, "
        "it shows the marks, spans and requests of cst.h, and stalls "
        "over 100 ms. Only the kernel's tracepoints, system calls and probes need root.",
    .overhead = "Grows with the rate of events: each costs the target up to about a microsecond. "
                "--stalls pays that for every context switch. Without perf_event it polls /proc "
                "instead, with up to a tenth of a CPU.",
    .takes_title = true,
    .options = options,
    .examples = examples,
};

struct trace {
    struct target_spec target;
    struct notes notes;
    struct selection selection;
    struct trace_files outputs;
    struct outfile summary_file;
    struct summary summary;
    struct recorder *recorder;
    struct timeline *timeline;
    struct capture *capture; /* or NULL */
    bool events_at_stake;    /* a failure now is about the events, and not about an output file */
};

static int add_ask(struct trace *trace, const struct ask *ask, struct error *error)
{
    struct selection *selection = &trace->selection;
    if (ask->kind == ASK_EVENTS)
        return selection_add_events(selection, ask->argument, error);
    if (ask->kind == ASK_SYSCALLS)
        return selection_add_syscalls(selection, ask->argument, error);
    if (ask->kind == ASK_FUNCTION)
        return selection_add_function(selection, ask->argument, &trace->target, error);
    if (ask->kind == ASK_STALLS)
        selection_add_stalls(selection, given.stall_threshold_ns);
    else
        selection_add_filter(selection, ask->argument);
    return 0;
}

static int select_events(struct trace *trace, struct error *error)
{
    struct selection *selection = &trace->selection;
    vector_each (ask, &given.asks)
        if (add_ask(trace, ask, error) < 0)
            return -1;
    bool by_default = !selection->group_count;
    if (by_default && selection_add_events(selection, "marks", error) < 0)
        return -1;
    if (by_default || (given.flight_ns && !given.stall_threshold_ns))
        selection_add_stalls(selection, DEFAULT_STALL_NS);
    if (selection->list.events.count && trace->target.source == SOURCE_FALLBACK)
        return error_set(error, EPERM, "'%s' needs perf_event, which --source fallback rules out.",
                         selection->list.events.items->name);
    selection->options.event_stacks = given.stacks && selection->list.events.count;
    return selection_finish(selection, &trace->notes, error);
}

static bool shows_lines(void)
{
    return (!given.histograms && !given.recording) || given.paths.strings.count;
}

static int add_recording(struct trace *trace, struct error *error)
{
    trace->capture = recording_option_open(given.recording, &given.paths, trace->recorder,
                                           timeline_stacks(trace->timeline), error);
    if (!trace->capture)
        return -1;
    capture_timeline(trace->capture, trace->timeline);
    capture_counts(trace->capture, NULL);
    return 0;
}

static int prepare(struct trace *trace, struct error *error)
{
    trace->outputs.flight_ns = given.flight_ns;
    trace->events_at_stake = true;
    if (select_events(trace, error) < 0)
        return -1;
    trace->events_at_stake = false;
    if (trace_files_open(&trace->outputs, &given.paths, report_default_fd(&trace->target),
                         given.json, error) < 0)
        return -1;
    if (given.summary_path &&
        outfile_open(&trace->summary_file, given.summary_path, OUTFILE_WHOLE, error) < 0)
        return -1;
    trace_files_adjust(&trace->outputs, &trace->selection.options);
    trace->recorder = recorder_new(&trace->target, &trace->notes);
    trace->timeline = timeline_attach(trace->recorder, &trace->selection.options);
    if (given.recording && add_recording(trace, error) < 0)
        return -1;
    if (shows_lines())
        trace_files_attach(&trace->outputs, trace->recorder, trace->timeline);
    summary_attach(&trace->summary, trace->recorder, trace->timeline, &trace->selection.options,
                   given.histograms);
    if (given.paths.strings.count || !shows_lines())
        progress_attach(trace->recorder, summary_describe, &trace->summary);
    trace->events_at_stake = trace->selection.list.events.count > 0;
    return recorder_open(trace->recorder, error);
}

static bool has_entries(const struct timeline *timeline)
{
    for (size_t kind = 0; kind < ENTRY_KIND_COUNT; kind++)
        if (timeline_totals(timeline)->entries[kind])
            return true;
    return false;
}

static int write_summary(struct trace *trace, struct error *error)
{
    if (!given.summary_path)
        return 0;
    summary_write_json(&trace->summary, trace->summary_file.stream);
    return outfile_commit(&trace->summary_file, error);
}

static int conclude(struct trace *trace, struct error *error)
{
    timeline_finish(trace->timeline);
    summary_finish(&trace->summary);
    report_judge_run(recorder_result(trace->recorder), has_entries(trace->timeline));
    bool unrecorded = trace->capture && capture_finish(trace->capture, error) < 0;
    bool unwritten = shows_lines() && trace_files_commit(&trace->outputs, error) < 0;
    if (write_summary(trace, error) < 0 || unwritten || unrecorded)
        return -1;
    bool json_on_stderr = given.json && !given.paths.strings.count && trace->target.argv;
    FILE *results = trace->target.argv ? stderr : stdout;
    if (!shows_lines())
        (given.json ? summary_write_json : summary_print)(&trace->summary, results);
    else if (!trace_files_abandoned(&trace->outputs) && !json_on_stderr)
        summary_print(&trace->summary, stderr);
    if (given.recording && !given.json)
        recording_option_print(given.recording, stderr);
    return 0;
}

static void advise(const struct trace *trace)
{
    struct text asked = {0};
    vector_each (ask, &given.asks) {
        if (ask->kind == ASK_EVENTS || ask->kind == ASK_FUNCTION)
            text_printf(&asked, "%s ", ask->kind == ASK_EVENTS ? ask->argument : "uprobe");
        if (ask->kind == ASK_SYSCALLS)
            text_add(&asked, "syscalls ");
    }
    if (asked.length)
        denial_advise(asked.bytes, &trace->target, stderr);
    text_free(&asked);
}

static void release(struct trace *trace)
{
    recorder_free(trace->recorder);
    capture_free(trace->capture);
    timeline_free(trace->timeline);
    summary_free(&trace->summary);
    outfile_discard(&trace->summary_file);
    trace_files_free(&trace->outputs);
    selection_free(&trace->selection);
    notes_free(&trace->notes);
}

int main(int argc, char **argv)
{
    static struct trace trace;
    struct error error;
    options_parse(&command, argc, argv, &trace.target);
    if (given.list) {
        const char *pattern = trace.target.argv ? trace.target.argv[0] : NULL;
        return trace_listing_print(pattern, stdout, &error) < 0 ? report_error(&error) : 0;
    }
    options_require_target(&trace.target);
    given.recording = recording_option_take(&given.paths);
    if (given.recording && given.flight_ns)
        report_usage("a recording holds the whole run: with --flight, write .txt, .jsonl or .json");

    bool failed = prepare(&trace, &error) < 0;
    bool denied = failed && trace.events_at_stake && (error.code == EACCES || error.code == EPERM);
    failed = failed || recorder_run(trace.recorder, &error) < 0;
    progress_end();
    failed = failed || conclude(&trace, &error) < 0;
    int status = failed ? report_error(&error) : recorder_result(trace.recorder)->exit_status;
    if (denied)
        advise(&trace);
    release(&trace);
    return status;
}
