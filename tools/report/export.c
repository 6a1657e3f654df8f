#include "report/export.h"

#include <string.h>

#include "base/clock.h"
#include "store/unsampled.h"

/* "wait" and "wall" stand for single waits, and "network" for both directions apart, which a
 * sum no longer has. */
static const char *stream_name(const struct profile *profile, const char *metric)
{
    if (profile->elapsed)
        return strcmp(profile->event, "off-cpu") == 0 ? "off-cpu" : "elapsed";
    if (strcmp(metric, "network") == 0)
        return "transferred";
    if (strcmp(metric, STREAM_EVENTS) == 0)
        return "occurrences";
    return strcmp(metric, "memory") == 0 ? STREAM_TOUCHED : metric;
}

static void add_sample(struct recording_writer *writer, const struct profile *profile,
                       uint32_t stream, struct slice_cell cell)
{
    const struct profile_row *row = &profile->rows.items[cell.row];
    struct stored_thread thread = {-1, -1, stack_table_string(profile->table, row->thread)};
    struct stored_sample sample = {
        .stream = stream,
        .thread = recording_add_thread(writer, thread),
        .time_ns = profile->start_ns + cell.slice * slices_width_ns(&profile->slices),
        .count = profile->uncounted || profile->elapsed ? 0 : cell.samples,
        .weight = cell.weight,
        .stack = row->stack,
        .labels = row->labels};
    recording_add_sample(writer, &sample);
}

static int compare_cells(const void *first, const void *second)
{
    const struct slice_cell *a = first, *b = second;
    return COMPARE(a->slice, b->slice) ?: COMPARE(a->row, b->row);
}

void export_profile(struct recording_writer *writer, const struct profile *profile,
                    const char *metric)
{
    struct stream stream = {.name = stream_name(profile, metric),
                            .event = profile->event,
                            .source = profile->source,
                            .unit = profile->weight_is_time         ? "nanoseconds"
                                    : profile->weight_is_bytes      ? "bytes"
                                    : profile->weight_is_millionths ? "millionths"
                                                                    : "events",
                            .exact = profile->elapsed || profile->uncounted,
                            .period = profile->period,
                            .rate_hz = profile->rate_hz,
                            .lost = profile->lost,
                            .truncated = profile->truncated,
                            .throttled = profile->throttled};
    recording_set_stream(writer, &stream);
    recording_add_unsampled(writer, &stream, profile->total.unsampled);
    VECTOR(struct slice_cell) cells = {0};
    vector_each (cell, &profile->slices.cells)
        vector_push(&cells, *cell);
    for (uint32_t row = 0; !profile->keeps_time && row < profile->rows.count; row++) {
        struct amount amount = profile->rows.items[row].amount;
        vector_push(&cells, (struct slice_cell){0, row, amount.samples, amount.weight});
    }
    vector_sort(&cells, compare_cells);
    vector_each (cell, &cells)
        add_sample(writer, profile, stream.id, *cell);
    vector_free(&cells);
}

int export_finish(struct recording_writer *writer, const struct profile *profile,
                  const struct stored_run *original, const struct selector *where,
                  struct error *error)
{
    struct stored_run run = original ? *original : (struct stored_run){0};
    run.tool = "report";
    run.title = run.title ?: profile->title;
    run.shared_title = profile->title;
    run.start_ns = profile->start_ns;
    run.end_ns = profile->end_ns;
    run.start_wall_ns = profile->start_wall_ns;
    run.complete = true;
    recording_set_run(writer, &run);

    struct notes notes = {0};
    struct text selector = {0};
    selector_write(where, &selector);
    if (where->conditions.count)
        notes_add(&notes, "This recording is the part %s of another.", selector.bytes);
    if (profile->keeps_time)
        notes_add(&notes, "Samples were summed in slices of %s, so their times are no finer.",
                  duration_text(slices_width_ns(&profile->slices)).text);
    else
        notes_add(&notes,
                  "Samples were summed over the whole run, and have no times of their own.");
    recording_add_notes(writer, &notes);
    if (profile->notes)
        recording_add_notes(writer, profile->notes);
    notes_free(&notes);
    text_free(&selector);
    return recording_commit(writer, error);
}
