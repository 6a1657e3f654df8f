#include "trace/results.h"

#include "capture/models.h"
#include "cli/progress.h"
#include "cli/recording_option.h"
#include "cli/report.h"

int trace_results_open(struct trace_results *results, const struct trace_options *options,
                       struct timeline_options *wanted, struct error *error)
{
    results->options = options;
    results->shows_lines =
        (!options->histograms && !options->recording) || options->paths.strings.count;
    results->files.flight_ns = options->flight_ns;
    results->files.lists_idle = options->idle;
    if (trace_files_open(&results->files, &options->paths, report_default_fd(&options->target),
                         options->json, error) < 0)
        return -1;
    wanted->hides_idle_causes = !options->recording;
    trace_files_adjust(&results->files, wanted);
    if (!options->summary_path)
        return 0;
    return outfile_open(&results->summary_file, options->summary_path, OUTFILE_WHOLE, error);
}

int trace_results_begin(struct trace_results *results, struct recorder *recorder,
                        struct timeline *timeline, const struct timeline_options *wanted,
                        struct error *error)
{
    const struct trace_options *options = results->options;
    if (options->recording) {
        results->capture = recording_option_open(options->recording, &options->paths, recorder,
                                                 timeline_stacks(timeline), error);
        if (!results->capture)
            return -1;
        capture_timeline(results->capture, timeline);
        capture_own_counts(results->capture, timeline_switches(timeline));
    }
    if (results->shows_lines)
        trace_files_begin(&results->files, recorder, timeline);
    results->summary = (struct summary){.recorder = recorder,
                                        .timeline = timeline,
                                        .options = wanted,
                                        .with_histograms = options->histograms,
                                        .lists_idle = options->idle};
    if (options->paths.strings.count || !results->shows_lines)
        progress_attach(recorder, summary_describe, &results->summary);
    return 0;
}

static bool has_entries(const struct timeline *timeline)
{
    for (size_t kind = 0; kind < ENTRY_KIND_COUNT; kind++)
        if (timeline_totals(timeline)->entries[kind])
            return true;
    return false;
}

static int write_summary(struct trace_results *results, struct error *error)
{
    if (!results->options->summary_path)
        return 0;
    summary_write_json(&results->summary, results->summary_file.stream);
    return outfile_commit(&results->summary_file, error);
}

int trace_results_finish(struct trace_results *results, struct error *error)
{
    const struct trace_options *options = results->options;
    summary_finish(&results->summary);
    report_judge_run(recorder_result(results->summary.recorder),
                     has_entries(results->summary.timeline));
    bool unrecorded = results->capture && capture_finish(results->capture, error) < 0;
    bool unwritten = results->shows_lines && trace_files_commit(&results->files, error) < 0;
    if (write_summary(results, error) < 0 || unwritten || unrecorded)
        return -1;
    bool json_on_stderr = options->json && !options->paths.strings.count && options->target.argv;
    FILE *stream = options->target.argv ? stderr : stdout;
    if (!results->shows_lines)
        (options->json ? summary_write_json : summary_print)(&results->summary, stream);
    else if (!trace_files_abandoned(&results->files) && !json_on_stderr)
        summary_print(&results->summary, stderr);
    if (options->recording && !options->json)
        recording_option_print(options->recording, stderr);
    return 0;
}

void trace_results_free(struct trace_results *results)
{
    capture_free(results->capture);
    summary_free(&results->summary);
    outfile_discard(&results->summary_file);
    trace_files_free(&results->files);
}
