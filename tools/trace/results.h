/* What cst trace leaves behind: a line for each entry, a recording, and a summary. */
#pragma once

#include "capture/capture.h"
#include "trace/options.h"
#include "trace/output/files.h"
#include "trace/summary.h"

/* It starts as zeroes. The functions are called in this order. */
struct trace_results {
    const struct trace_options *options;
    struct trace_files files;
    bool shows_lines; /* if not, `files` get no entries */
    struct summary summary;
    struct outfile summary_file;
    struct capture *capture; /* or NULL */
};

/* Opens the files, and adds to `wanted` what their formats need of the timeline. */
int trace_results_open(struct trace_results *results, const struct trace_options *options,
                       struct timeline_options *wanted, struct error *error);
/* Before recorder_open. The caller then passes each entry to `files` and `summary`. */
int trace_results_begin(struct trace_results *results, struct recorder *recorder,
                        struct timeline *timeline, const struct timeline_options *wanted,
                        struct error *error);
/* After timeline_finish: gives the files their names, and prints the summary. */
int trace_results_finish(struct trace_results *results, struct error *error);
/* After recorder_free. Discards the files that were not finished. */
void trace_results_free(struct trace_results *results);
