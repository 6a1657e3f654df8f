/* Formats each entry once for each format, buffers the lines, and flushes them on a timer: a write
 * for every line would cost more than the tracing. */
#include "trace/outputs.h"

#include <errno.h>
#include <string.h>

#include "analysis/timeline_format.h"
#include "base/clock.h"
#include "base/file.h"

#define FLUSH_PERIOD_NS (50 * NS_PER_MS)

static int check_path(const struct string_list *paths, size_t index, struct error *error)
{
    const char *path = paths->strings.items[index];
    if (strchr(path_basename(path), '.') && !has_extension(path, ".txt") &&
        !has_extension(path, ".jsonl"))
        return error_usage(error, "cannot tell a format from '%s'. Use .txt or .jsonl.", path);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (strcmp(path, paths->strings.items[earlier]) == 0)
            return error_usage(error, "-o %s is given twice.", path);
    return 0;
}

int outputs_open(struct outputs *outputs, const struct string_list *paths, int default_fd,
                 bool json, struct error *error)
{
    size_t count = paths->strings.count;
    for (size_t i = 0; i < count; i++)
        if (check_path(paths, i, error) < 0)
            return -1;
    vector_reserve(&outputs->all, count + 1); /* an open outfile must not move */
    for (size_t i = 0; i < count; i++) {
        const char *path = paths->strings.items[i];
        struct output *output = vector_at(&outputs->all, i);
        output->json = has_extension(path, ".jsonl") || (json && !has_extension(path, ".txt"));
        if (outfile_open(&output->file, path, OUTFILE_STREAMED, error) < 0)
            return -1;
    }
    if (count == 0) {
        vector_push(&outputs->all, (struct output){.json = json});
        outfile_open_fd(&outputs->all.items->file, default_fd, "the trace");
    }
    return 0;
}

static void write_text(struct output *output, const struct text *text)
{
    fwrite_unlocked(text->bytes, 1, text->length, output->file.stream);
}

static void write_heading(struct output *output)
{
    struct text heading = {0};
    timeline_format_heading(&heading);
    write_text(output, &heading);
    text_free(&heading);
    output->has_heading = true;
}

static void write_entry(const struct timeline_entry *entry, void *context)
{
    struct outputs *outputs = context;
    text_truncate(&outputs->text_line, 0);
    text_truncate(&outputs->json_line, 0);
    vector_each (output, &outputs->all) {
        if (output->ended)
            continue;
        struct text *line = output->json ? &outputs->json_line : &outputs->text_line;
        if (!line->length && output->json)
            timeline_format_json(line, entry);
        else if (!line->length)
            timeline_format_text(line, entry, recorder_result(outputs->recorder)->start_ns);
        /* A file has one line for each entry and no other, so that `wc -l` counts them. */
        if (!output->json && !output->file.path && !output->has_heading)
            write_heading(output);
        write_text(output, line);
    }
}

static void flush(UNUSED uint64_t now_ns, void *context)
{
    struct outputs *outputs = context;
    struct error reported_at_commit;
    vector_each (output, &outputs->all)
        output->ended = outfile_flush(&output->file, &reported_at_commit) < 0;
    if (outputs_abandoned(outputs))
        recorder_stop(outputs->recorder);
}

void outputs_attach(struct outputs *outputs, struct recorder *recorder, struct timeline *timeline)
{
    outputs->recorder = recorder;
    timeline_add_listener(timeline, write_entry, outputs);
    recorder_add_timer(recorder, FLUSH_PERIOD_NS, flush, outputs);
}

int outputs_commit(struct outputs *outputs, struct error *error)
{
    int result = 0;
    vector_each (output, &outputs->all) {
        struct error failure;
        output->ended = outfile_commit(&output->file, &failure) < 0;
        if (output->ended && failure.code != EPIPE) {
            *error = failure;
            result = -1;
        }
    }
    return result;
}

bool outputs_abandoned(const struct outputs *outputs)
{
    vector_each (output, &outputs->all)
        if (!output->ended)
            return false;
    return true;
}

void outputs_free(struct outputs *outputs)
{
    vector_each (output, &outputs->all)
        outfile_discard(&output->file);
    vector_free(&outputs->all);
    text_free(&outputs->text_line);
    text_free(&outputs->json_line);
}

void outputs_adjust(UNUSED struct outputs *outputs, UNUSED struct timeline_options *options)
{
}
