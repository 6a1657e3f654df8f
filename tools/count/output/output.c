#include "count/output/output.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/report.h"
#include "count/output/format.h"

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,       /* one document, which holds the intervals */
    FORMAT_JSON_LINES, /* a line for each interval as it ends, then one for the totals */
};

struct output {
    struct outfile file;
    enum format format;
    json_t *intervals;
};

static enum format format_of(const char *path, const struct output_options *options)
{
    if (has_extension(path, ".txt"))
        return FORMAT_TABLE;
    if (has_extension(path, ".csv"))
        return FORMAT_CSV;
    if (has_extension(path, ".json"))
        return FORMAT_JSON;
    if (has_extension(path, ".jsonl"))
        return FORMAT_JSON_LINES;
    if (options->json)
        return options->interval_ns ? FORMAT_JSON_LINES : FORMAT_JSON;
    return options->separator ? FORMAT_CSV : FORMAT_TABLE;
}

static const char *separator(const struct outputs *outputs)
{
    return outputs->options->separator ? outputs->options->separator : ",";
}

static int open_path(const struct outputs *outputs, struct output *output, const char *path,
                     struct error *error)
{
    bool live = outputs->options->interval_ns;
    if (has_extension(path, ".cst"))
        return error_usage(error,
                           "counts alone make no recording. Write them to .json, .csv or .txt, or "
                           "run `cst sample -o %s`, which records counts too",
                           path);
    output->format = format_of(path, outputs->options);
    bool streamed = live && output->format != FORMAT_JSON;
    if (outfile_open(&output->file, path, streamed ? OUTFILE_STREAMED : OUTFILE_WHOLE, error) < 0)
        return -1;
    if (output->format == FORMAT_JSON && live)
        output->intervals = json_array();
    return 0;
}

int outputs_open(struct outputs *outputs, const struct output_options *options,
                 const struct target_spec *target, struct error *error)
{
    size_t path_count = options->paths.strings.count;
    *outputs = (struct outputs){.options = options,
                                .target_name = report_target_name(target),
                                .shared_title = report_shared_title(target)};
    /* An open outfile must not move. */
    vector_reserve(&outputs->files, path_count + 1);
    for (size_t i = 0; i < path_count; i++) {
        const char *path = options->paths.strings.items[i];
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(path, options->paths.strings.items[earlier]) == 0)
                return error_usage(error, "-o names %s twice", path);
        if (open_path(outputs, vector_at(&outputs->files, i), path, error) < 0)
            return -1;
    }
    if (!path_count) {
        struct output *output = vector_at(&outputs->files, 0);
        output->format = format_of("", options);
        outfile_open_fd(&output->file, report_default_fd(target), "the results");
    }
    return 0;
}

static void write_json_line(json_t *document, FILE *stream)
{
    json_dumpf(document, stream, JSON_COMPACT | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
    json_decref(document);
}

/* `perf stat -x` has no heading, and scripts written for it expect none. */
static void write_csv(const struct outputs *outputs, const struct output *output,
                      const struct counts *counts, const char *time)
{
    if (!outputs->intervals_written && has_extension(output->file.name, ".csv"))
        counts_csv_write_heading(separator(outputs), time != NULL, output->file.stream);
    counts_csv_write(counts, separator(outputs), time, output->file.stream);
}

static void write_interval(const struct outputs *outputs, struct output *output,
                           const struct counts *counts, uint64_t offset_ns, uint64_t time_ns)
{
    if (output->format == FORMAT_TABLE) {
        if (!outputs->intervals_written)
            counts_table_write_interval_heading(output->file.stream);
        counts_table_write_interval(counts, offset_ns, output->file.stream);
    } else if (output->format == FORMAT_CSV) {
        char time[32];
        snprintf(time, sizeof time, "%.6f", (double)offset_ns / NS_PER_S);
        write_csv(outputs, output, counts, time);
    } else {
        json_t *document = counts_json(counts);
        json_object_set_new(document, "time_ns", json_integer((json_int_t)time_ns));
        json_object_set_new(document, "offset_ns", json_integer((json_int_t)offset_ns));
        if (output->format == FORMAT_JSON)
            json_array_append_new(output->intervals, document);
        else
            write_json_line(document, output->file.stream);
    }
}

bool outputs_interval(struct outputs *outputs, const struct counts *counts, uint64_t offset_ns,
                      uint64_t time_ns)
{
    bool any_writable = false;
    vector_each (output, &outputs->files) {
        struct error error; /* outputs_finish meets it again */
        write_interval(outputs, output, counts, offset_ns, time_ns);
        any_writable |= outfile_flush(&output->file, &error) == 0;
    }
    outputs->intervals_written++;
    return any_writable;
}

static void write_totals(const struct outputs *outputs, struct output *output,
                         const struct counts *totals, const struct notes *notes, int exit_status)
{
    FILE *stream = output->file.stream;
    if (output->format == FORMAT_TABLE) {
        fputs(outputs->intervals_written ? "\n" : "", stream);
        counts_table_write(totals, output->file.path ? outputs->shared_title : outputs->target_name,
                           stream);
        fputs(notes->lines.count ? "\n" : "", stream);
        report_notes(notes, stream);
    } else if (output->format == FORMAT_CSV) {
        /* A row of totals would be added to the intervals by whoever sums the column. */
        if (!outputs->intervals_written)
            write_csv(outputs, output, totals, NULL);
    } else {
        json_t *document = counts_json(totals);
        json_object_set_new(document, "target", json_text(outputs->shared_title));
        json_object_set_new(document, "exit_status", json_integer(exit_status));
        json_object_set_new(document, "notes", json_notes(notes));
        if (output->intervals)
            json_object_set(document, "intervals", output->intervals);
        (output->format == FORMAT_JSON ? json_write : write_json_line)(document, stream);
    }
}

int outputs_finish(struct outputs *outputs, const struct counts *totals, const struct notes *notes,
                   int exit_status, struct error *error)
{
    int result = 0;
    bool notes_shown = false;
    vector_each (output, &outputs->files) {
        struct error failure;
        write_totals(outputs, output, totals, notes, exit_status);
        notes_shown |= output->format != FORMAT_CSV && !output->file.path;
        /* A reader such as `head` may leave when it has seen enough. */
        if (outfile_commit(&output->file, &failure) < 0 && failure.code != EPIPE) {
            *error = failure;
            result = -1;
        }
    }
    /* As comments, since the CSV may be going to stderr too. */
    vector_each (line, &notes->lines)
        if (!notes_shown)
            fprintf(stderr, "%s%s\n", outputs->options->separator ? "# " : "", *line);
    return result;
}

void outputs_close(struct outputs *outputs)
{
    vector_each (output, &outputs->files) {
        outfile_discard(&output->file);
        json_decref(output->intervals);
    }
    vector_free(&outputs->files);
    free(outputs->target_name);
    free(outputs->shared_title);
}
