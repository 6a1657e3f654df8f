/* cst trace: which events occurred, and when.
 *
 * A count keeps a total, and a sample keeps one event in many. A trace keeps every one, with its
 * time, so it alone shows something that is rare or brief. It pays for each event, and is blind to
 * whatever was not asked for.
 *
 * Each event's perf_event_attr is built by perf_attr_for, in lib/recorder/perf/attr.c.
 */
#include "cli/progress.h"
#include "cli/report.h"
#include "recorder/perf/stream.h"
#include "trace/output/listing.h"
#include "trace/results.h"

enum {
    EVENT_RING_BYTES = 16 << 20,
    STACK_RING_BYTES = 64 << 20,
    EVENTS_WITH_STACKS_HZ = 80000, /* expected, which decides how much of each is copied */
};

struct trace_job {
    struct selection selection;
    struct recorder *recorder;
    struct timeline *timeline;
    struct trace_results results;
    struct notes notes;
    bool events_refused; /* the failure is about the events, and not about an output file */
};

/* Asks for the kernel's events with a period of 1: a record for every occurrence. They have rings
 * of their own, so a flood of them cannot hide the context switches that show a stall. */
static struct source *add_events(struct recorder *recorder, const struct timeline_options *wanted)
{
    struct perf_stream_options stream = {.events = wanted->events,
                                         .event_count = wanted->event_count,
                                         .period = 1,
                                         .ring_bytes = EVENT_RING_BYTES};
    if (wanted->event_stacks) {
        stream.capture = CAPTURE_BOTH;
        stream.expected_hz = EVENTS_WITH_STACKS_HZ;
        stream.ring_bytes = STACK_RING_BYTES;
    }
    return perf_stream_add(recorder, &stream);
}

/* For each entry, in time order: writes its line, and adds it to the totals. The timeline makes an
 * entry of each record that passes the filters. It also makes one of each pair of records that
 * begin and end a call or a stall. */
static void on_entry(const struct timeline_entry *entry, void *context)
{
    struct trace_results *results = context;
    if (results->shows_lines)
        trace_files_write(&results->files, entry);
    summary_add(&results->summary, entry);
}

static int trace(struct trace_job *job, const struct trace_options *options, struct error *error)
{
    struct timeline_options *wanted = &job->selection.options;
    job->events_refused = trace_options_select(&job->selection, &job->notes, error) < 0;
    if (job->events_refused || trace_results_open(&job->results, options, wanted, error) < 0)
        return -1;

    job->recorder = recorder_new(&options->target, &job->notes);
    if (wanted->event_count)
        wanted->event_source = add_events(job->recorder, wanted);
    job->timeline = timeline_attach(job->recorder, wanted); /* adds switches and marks, if wanted */
    if (trace_results_begin(&job->results, job->recorder, job->timeline, wanted, error) < 0)
        return -1;
    timeline_add_listener(job->timeline, on_entry, &job->results);

    if (recorder_open(job->recorder, error) < 0) {
        job->events_refused = wanted->event_count > 0;
        return -1;
    }
    int result = recorder_run(job->recorder, error);
    progress_end();
    if (result < 0)
        return -1;
    timeline_finish(job->timeline);
    return trace_results_finish(&job->results, error);
}

int main(int argc, char **argv)
{
    const struct trace_options *options = trace_options_parse(argc, argv);
    struct error error;
    if (options->list) {
        const char *pattern = options->target.argv ? options->target.argv[0] : NULL;
        return trace_listing_print(pattern, stdout, &error) < 0 ? report_error(&error) : 0;
    }

    struct trace_job job = {0};
    int status = trace(&job, options, &error) < 0 ? report_error(&error)
                                                  : recorder_result(job.recorder)->exit_status;
    if (job.events_refused)
        trace_options_advise(&error);

    recorder_free(job.recorder);
    trace_results_free(&job.results);
    timeline_free(job.timeline);
    selection_free(&job.selection);
    notes_free(&job.notes);
    return status;
}
