/* Formats each entry once for each format, buffers the lines, and flushes them on a timer: a write
 * for every line would cost more than the tracing. */
#include "trace/output/files.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/report.h"
#include "models/trace/timeline_format.h"

#define FLUSH_PERIOD_NS (50 * NS_PER_MS)

enum {
    FLIGHT_MEGABYTES = 64 /* for each output */
};

static int check_path(const struct string_list *paths, size_t index, struct error *error)
{
    const char *path = paths->strings.items[index];
    if (strchr(path_basename(path), '.') && !has_extension(path, ".txt") &&
        !has_extension(path, ".jsonl") && !has_extension(path, ".json"))
        return error_usage(
            error,
            "cannot tell a format from '%s'. Use .txt or .jsonl, .json for Perfetto, or .cst.",
            path);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (strcmp(path, paths->strings.items[earlier]) == 0)
            return error_usage(error, "-o %s is given twice.", path);
    return 0;
}

static enum trace_format format_of(const char *path, bool json)
{
    if (has_extension(path, ".json"))
        return TRACE_FORMAT_PERFETTO;
    return has_extension(path, ".jsonl") || (json && !has_extension(path, ".txt"))
               ? TRACE_FORMAT_JSON_LINES
               : TRACE_FORMAT_TEXT;
}

int trace_files_open(struct trace_files *outputs, const struct string_list *paths, int default_fd,
                     bool json, struct error *error)
{
    size_t count = paths->strings.count;
    for (size_t i = 0; i < count; i++)
        if (check_path(paths, i, error) < 0)
            return -1;
    vector_reserve(&outputs->all, count + 1); /* an open outfile must not move */
    for (size_t i = 0; i < count; i++) {
        const char *path = paths->strings.items[i];
        struct trace_file *output = vector_at(&outputs->all, i);
        output->format = format_of(path, json);
        bool perfetto = output->format == TRACE_FORMAT_PERFETTO;
        outputs->wants_perfetto |= perfetto;
        /* A flight's file is for reading while the watch goes on, whatever its format. */
        enum outfile_mode mode = perfetto && !outputs->flight_ns ? OUTFILE_WHOLE : OUTFILE_STREAMED;
        if (outfile_open(&output->file, path, mode, error) < 0)
            return -1;
    }
    if (count == 0) {
        vector_push(&outputs->all, (struct trace_file){.format = format_of("", json)});
        outfile_open_fd(&outputs->all.items->file, default_fd, "the trace");
    }
    return 0;
}

void trace_files_adjust(struct trace_files *outputs, struct timeline_options *options)
{
    options->all_waits |= outputs->wants_perfetto;
    vector_each (output, &outputs->all)
        options->hides_idle_causes &=
            output->format != TRACE_FORMAT_JSON_LINES && !outputs->wants_perfetto;
}

static void write_heading(struct trace_file *output)
{
    struct text heading = {0};
    timeline_format_heading(&heading);
    fputs(text_string(&heading), output->file.stream);
    text_free(&heading);
}

static void write_bytes(const char *bytes, size_t length, void *context)
{
    struct trace_file *output = context;
    size_t skipped = 0;
    if (!output->begun && output->format == TRACE_FORMAT_PERFETTO) {
        fputs(output->head, output->file.stream);
        skipped = strlen(",");
    }
    /* A file has one line for each entry and no other, so that `wc -l` counts them. */
    if (!output->begun && output->format == TRACE_FORMAT_TEXT && !output->file.path)
        write_heading(output);
    output->begun = true;
    fwrite_unlocked(bytes + skipped, 1, length - skipped, output->file.stream);
}

static void write_or_hold(struct trace_file *output, const struct text *text, uint64_t since_ns,
                          uint64_t time_ns)
{
    if (output->flight.window_ns)
        flight_add(&output->flight, since_ns, time_ns, text->bytes, text->length);
    else
        write_bytes(text->bytes, text->length, output);
}

/* A slice that reaches back into a flight's window is written whenever it ends. */
static void write_chunk(const struct perfetto_chunk *chunk, void *context)
{
    vector_each (output, &((struct trace_files *)context)->all) {
        if (output->format != TRACE_FORMAT_PERFETTO || output->ended)
            continue;
        if (chunk->timeless)
            write_bytes(chunk->text.bytes, chunk->text.length, output);
        else
            write_or_hold(output, &chunk->text, chunk->start_ns, chunk->end_ns);
    }
}

static uint64_t end_of(const struct timeline_entry *entry)
{
    if (entry->kind == ENTRY_CALL && entry->call.duration_known)
        return entry->time_ns + entry->call.duration_ns;
    return entry->time_ns + (entry->kind == ENTRY_STALL ? entry->stall.duration_ns : 0);
}

static void write_lines(struct trace_files *outputs, const struct timeline_entry *entry)
{
    text_truncate(&outputs->text_line, 0);
    text_truncate(&outputs->json_line, 0);
    vector_each (output, &outputs->all) {
        if (output->ended || output->format == TRACE_FORMAT_PERFETTO)
            continue;
        bool json = output->format == TRACE_FORMAT_JSON_LINES;
        if (!json && !outputs->lists_idle && entry->kind == ENTRY_STALL &&
            stall_is_idle(&entry->stall))
            continue;
        struct text *line = json ? &outputs->json_line : &outputs->text_line;
        if (!line->length && json)
            timeline_format_json(line, entry);
        else if (!line->length)
            timeline_format_text(line, entry, recorder_result(outputs->recorder)->start_ns);
        write_or_hold(output, line, end_of(entry), end_of(entry));
    }
}

static void flush(UNUSED uint64_t now_ns, void *context)
{
    struct trace_files *outputs = context;
    struct error reported_at_commit;
    vector_each (output, &outputs->all)
        output->ended = outfile_flush(&output->file, &reported_at_commit) < 0;
    /* cst has to wait for a command in any case, and may as well complete its summary. */
    if (trace_files_abandoned(outputs) && !recorder_target(outputs->recorder)->spec->argv)
        recorder_stop(outputs->recorder);
}

void trace_files_write(struct trace_files *outputs, const struct timeline_entry *entry)
{
    write_lines(outputs, entry);
    if (outputs->wants_perfetto)
        perfetto_add_entry(&outputs->perfetto, entry);
    if (!outputs->flight_ns || entry->kind != ENTRY_STALL || stall_is_idle(&entry->stall))
        return;
    vector_each (output, &outputs->all)
        flight_trigger(&output->flight, entry->time_ns, end_of(entry));
    flush(0, outputs);
}

static void add_wait(const struct wait *wait, void *context)
{
    struct trace_files *outputs = context;
    waits_name_causes(timeline_waits(outputs->timeline), wait);
    perfetto_add_wait(&outputs->perfetto, wait, waits_table(timeline_waits(outputs->timeline)));
}

static void add_record(const struct record *record, void *context)
{
    struct trace_files *outputs = context;
    const struct waits *waits = timeline_waits(outputs->timeline);
    if (record->source == waits_switches(waits) ||
        recorder_is_task_source(outputs->recorder, record->source))
        perfetto_add_record(&outputs->perfetto, record, waits_start_ns(waits));
}

static const char *thread_name(int32_t tid, void *context)
{
    return recorder_thread_name(((struct trace_files *)context)->recorder, tid);
}

/* The format has "otherData" for facts about the whole trace. */
static void make_perfetto_head(struct text *head, const struct target_spec *target)
{
    char *title = report_shared_title(target);
    text_add(head, "{\"otherData\":{\"title\":");
    text_add_json(head, title, strlen(title));
    text_printf(head, "},%s", &PERFETTO_HEAD[strlen("{")]);
    free(title);
}

void trace_files_begin(struct trace_files *outputs, struct recorder *recorder,
                       struct timeline *timeline)
{
    outputs->recorder = recorder;
    outputs->timeline = timeline;
    vector_each (output, &outputs->all)
        output->flight = (struct flight){.window_ns = outputs->flight_ns,
                                         .max_bytes = FLIGHT_MEGABYTES << 20,
                                         .write = write_bytes,
                                         .context = output};
    recorder_add_timer(recorder, FLUSH_PERIOD_NS, flush, outputs);
    if (!outputs->wants_perfetto)
        return;
    outputs->perfetto = (struct perfetto){.write = write_chunk,
                                          .thread_name = thread_name,
                                          .context = outputs,
                                          .run = recorder_result(recorder)};
    make_perfetto_head(&outputs->perfetto_head, recorder_target(recorder)->spec);
    vector_each (output, &outputs->all)
        output->head = outputs->perfetto_head.bytes;
    waits_add_listener(timeline_waits(timeline), add_wait, outputs);
    recorder_add_sink(recorder, add_record, outputs);
}

static void note_flight(const struct trace_files *outputs)
{
    struct notes *notes = recorder_notes(outputs->recorder);
    struct short_text window = duration_text(outputs->flight_ns);
    uint64_t stalls = outputs->all.items->flight.stalls;
    if (stalls)
        notes_add(notes,
                  "Flight recorder: wrote %s stall%s, with the %s before, and left out the rest.",
                  with_commas(stalls).text, plural(stalls), window.text);
    else
        notes_add(notes,
                  "Flight recorder: nothing was written. No stall occurred, idle waits aside.");
    vector_each (output, &outputs->all)
        if (output->flight.cut_short)
            notes_add(notes,
                      "Cut short: %s window%s in %s, for which the flight recorder's %d MB were "
                      "too little. Ask for fewer events.",
                      with_commas(output->flight.cut_short).text, plural(output->flight.cut_short),
                      output->file.name, FLIGHT_MEGABYTES);
}

static void write_tail(const struct trace_files *outputs, struct trace_file *output)
{
    struct text tail = {0};
    if (!output->begun)
        text_add(&tail, output->head);
    perfetto_format_tail(&tail, recorder_result(outputs->recorder),
                         recorder_notes(outputs->recorder));
    fputs(text_string(&tail), output->file.stream);
    text_free(&tail);
}

static int commit(const struct trace_files *outputs, struct trace_file *output, struct error *error)
{
    if (output->format == TRACE_FORMAT_PERFETTO) {
        write_tail(outputs, output);
        return outfile_commit(&output->file, error);
    }
    return flight_commit(&output->flight, &output->file, error);
}

int trace_files_commit(struct trace_files *outputs, struct error *error)
{
    int result = 0;
    perfetto_finish(&outputs->perfetto, recorder_result(outputs->recorder)->end_ns);
    if (outputs->flight_ns)
        note_flight(outputs);
    vector_each (output, &outputs->all) {
        struct error failure;
        output->ended = commit(outputs, output, &failure) < 0;
        if (output->ended && failure.code != EPIPE) {
            *error = failure;
            result = -1;
        }
    }
    return result;
}

bool trace_files_abandoned(const struct trace_files *outputs)
{
    vector_each (output, &outputs->all)
        if (!output->ended)
            return false;
    return true;
}

void trace_files_free(struct trace_files *outputs)
{
    vector_each (output, &outputs->all) {
        outfile_discard(&output->file);
        flight_free(&output->flight);
    }
    vector_free(&outputs->all);
    perfetto_free(&outputs->perfetto);
    text_free(&outputs->perfetto_head);
    text_free(&outputs->text_line);
    text_free(&outputs->json_line);
}
