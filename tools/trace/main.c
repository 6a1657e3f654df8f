/* cst trace: which events occurred, and when.
 *
 * A count keeps a total, and a sample keeps one event in many. A trace keeps every one, with its
 * time, so it alone shows something that is rare or brief. It pays for each event, and is blind to
 * whatever was not asked for.
 */
#include "base/clock.h"
#include "cli/options.h"
#include "cli/report.h"
#include "trace/outputs.h"
#include "trace/selection.h"
#include "trace/summary.h"

#define DEFAULT_STALL_NS (100 * NS_PER_MS)

static struct {
    struct string_list events, paths;
    uint64_t stall_threshold_ns, flight_ns;
    const char *summary_path;
    bool json, list;
} given;

static const struct option_spec options[] = {
    {'e', "event", "LIST", option_strings, &given.events,
     "events to record: tracepoints (globs and bare names too), page-faults, cst:mark, cst:span, "
     "cst:request, cst:switch; may repeat"},
    {0, "stalls", "TIME", option_duration, &given.stall_threshold_ns,
     "report each time that a thread sleeps, waits for a CPU or spins for this long"},
    {0, "flight", "TIME", option_duration, &given.flight_ns,
     "keep the last TIME in memory, and write it only when a stall occurs"},
    {'o', "output", "FILE", option_strings, &given.paths,
     "write the trace to a .txt or .jsonl file; may repeat"},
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
    {"sudo cst trace --list sched", "the scheduler's tracepoints"},
    {0},
};

static const struct command command = {
    .name = "trace",
    .summary = "record which events occurred, and when",
    .description = "Shows each event with its time, thread and fields, in time order. With neither "
                   "-e nor --stalls it shows the marks, spans and requests of cst.h, and stalls "
                   "over 100 ms. Only the kernel's tracepoints need root.",
    .overhead = "Grows with the rate of events: each costs the target up to about a microsecond. "
                "--stalls pays that for every context switch.",
    .options = options,
    .examples = examples,
};

struct trace {
    struct target_spec target;
    struct notes notes;
    struct selection selection;
    struct outputs outputs;
    struct outfile summary_file;
    struct summary summary;
    struct recorder *recorder;
    struct timeline *timeline;
};

static int select_events(struct selection *selection, struct error *error)
{
    selection->options.stall_threshold_ns = given.stall_threshold_ns;
    if (given.flight_ns && !given.stall_threshold_ns)
        selection->options.stall_threshold_ns = DEFAULT_STALL_NS;
    if (!given.events.strings.count && !given.stall_threshold_ns) {
        selection->options.stall_threshold_ns = DEFAULT_STALL_NS;
        return selection_add(selection, "marks", error);
    }
    vector_each (names, &given.events.strings)
        if (selection_add(selection, *names, error) < 0)
            return -1;
    return 0;
}

static int prepare(struct trace *trace, struct error *error)
{
    trace->outputs.flight_ns = given.flight_ns;
    if (select_events(&trace->selection, error) < 0 ||
        outputs_open(&trace->outputs, &given.paths, report_default_fd(&trace->target), given.json,
                     error) < 0)
        return -1;
    if (given.summary_path &&
        outfile_open(&trace->summary_file, given.summary_path, OUTFILE_WHOLE, error) < 0)
        return -1;
    outputs_adjust(&trace->outputs, &trace->selection.options);
    trace->recorder = recorder_new(&trace->target, &trace->notes);
    trace->timeline = timeline_attach(trace->recorder, &trace->selection.options);
    outputs_attach(&trace->outputs, trace->recorder, trace->timeline);
    summary_attach(&trace->summary, trace->recorder, trace->timeline, &trace->selection.options);
    return recorder_open(trace->recorder, error);
}

static int conclude(struct trace *trace, struct error *error)
{
    timeline_finish(trace->timeline);
    summary_finish(&trace->summary);
    if (outputs_commit(&trace->outputs, error) < 0)
        return -1;
    bool json_on_stderr = given.json && !given.paths.strings.count && trace->target.argv;
    if (!outputs_abandoned(&trace->outputs) && !json_on_stderr)
        summary_print(&trace->summary, stderr);
    if (!given.summary_path)
        return 0;
    summary_write_json(&trace->summary, trace->summary_file.stream);
    return outfile_commit(&trace->summary_file, error);
}

static void release(struct trace *trace)
{
    recorder_free(trace->recorder);
    timeline_free(trace->timeline);
    summary_free(&trace->summary);
    outfile_discard(&trace->summary_file);
    outputs_free(&trace->outputs);
    event_list_free(&trace->selection.list);
    notes_free(&trace->notes);
}

int main(int argc, char **argv)
{
    static struct trace trace;
    struct error error;
    options_parse(&command, argc, argv, &trace.target);
    if (given.list) {
        const char *pattern = trace.target.argv ? trace.target.argv[0] : NULL;
        return selection_list(pattern, stdout, &error) < 0 ? report_error(&error) : 0;
    }
    options_require_target(&trace.target);

    bool failed = prepare(&trace, &error) < 0 || recorder_run(trace.recorder, &error) < 0 ||
                  conclude(&trace, &error) < 0;
    int status = failed ? report_error(&error) : recorder_result(trace.recorder)->exit_status;
    release(&trace);
    return status;
}
