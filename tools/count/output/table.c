/* The table that people read: value, event, derived figure, and whatever makes it less than an
 * exact and whole count. */
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "count/output/format.h"

static void add_value(struct text *line, const struct count *count)
{
    if (!count_has_value(count))
        text_printf(line, "%17s    ", count_status_name(count->status));
    else if (event_is_clock(count->event))
        text_printf(line, "%17.3f ms ", (double)count->value / NS_PER_MS);
    else
        text_printf(line, "%17s    ", with_commas(count->value).text);
}

static void add_margin(struct text *line, const struct count_series *series)
{
    struct count_spread spread;
    if (count_series_spread(series, &spread))
        text_printf(line, " +- %5.1f%%", spread.mean > 0 ? 100 * spread.margin / spread.mean : 0);
}

static void add_derived(struct text *line, const struct counts *counts, const struct count_row *row)
{
    struct derived derived;
    if (!counts_derive(counts, row, &derived))
        return;
    if (derived.value >= 1000)
        text_printf(line, " %13s", with_commas((uint64_t)(derived.value + 0.5)).text);
    else
        text_printf(line, " %13.3f", derived.value);
    text_printf(line, " %-10s", derived.unit);
}

static void add_caveats(struct text *line, const struct counts *counts, const struct count_row *row)
{
    const struct count *count = &row->count;
    const struct reading *reading = &count->reading;
    if (!count_has_value(count))
        return;
    if (count->scope != COUNT_SCOPE_ALL)
        text_printf(line, "  [%s only]", count_scope_name(count->scope));
    if (strcmp(count->source, "perf_event") != 0)
        text_printf(line, "  [from %s]", count->source);
    if (reading->running_ns < reading->enabled_ns)
        text_printf(line, "  [scaled from %.1f%% of the time]",
                    100.0 * (double)reading->running_ns / (double)reading->enabled_ns);
    else if (count->status == COUNT_SCALED)
        text_add(line,
                 !count->timed && count->value == reading->raw ? "  [at least]" : "  [scaled]");
    if (row->value.values.count < counts->runs)
        text_printf(line, "  [in %zu of the runs]", row->value.values.count);
}

static void write_line(struct text *line, FILE *stream)
{
    while (line->length && line->bytes[line->length - 1] == ' ')
        text_truncate(line, line->length - 1);
    fprintf(stream, "%s\n", text_string(line));
    text_free(line);
}

static int name_width(const struct counts *counts)
{
    size_t width = strlen("context-switches");
    vector_each (row, &counts->rows)
        width = MAX(width, strlen(row->count.event->name));
    return (int)width;
}

static void write_rows(const struct counts *counts, const char *prefix, FILE *stream)
{
    int width = name_width(counts);
    vector_each (row, &counts->rows) {
        struct text line = {0};
        const char *name = row->count.event->name;
        text_add(&line, prefix);
        add_value(&line, &row->count);
        text_add_printable_string(&line, name);
        text_printf(&line, "%*s", width - (int)strlen(name), "");
        add_margin(&line, &row->value);
        add_derived(&line, counts, row);
        add_caveats(&line, counts, row);
        write_line(&line, stream);
    }
}

static void write_time(const struct count_series *series, const char *name, int width, FILE *stream)
{
    struct text line = {0};
    if (series->values.count)
        text_printf(&line, "%17.3f ms ", (double)count_series_mean(series) / NS_PER_MS);
    else
        text_printf(&line, "%17s    ", "not measured");
    text_printf(&line, "%-*s", width, name);
    add_margin(&line, series);
    write_line(&line, stream);
}

void counts_table_write(const struct counts *counts, const char *target_name, FILE *stream)
{
    fprintf(stream, "Counts for %s", target_name);
    if (counts->runs > 1)
        fprintf(stream, " (mean of %zu runs, +- its 95%% interval)", counts->runs);
    fputs(":\n\n", stream);
    write_rows(counts, "", stream);
    if (!counts->runs)
        return;
    fputc('\n', stream);
    write_time(&counts->elapsed_ns, "elapsed", name_width(counts), stream);
    write_time(&counts->user_ns, "user", name_width(counts), stream);
    write_time(&counts->system_ns, "system", name_width(counts), stream);
}

void counts_table_write_interval_heading(FILE *stream)
{
    fprintf(stream, "%10s%17s    %s\n", "time (s)", "count", "event");
}

void counts_table_write_interval(const struct counts *counts, uint64_t offset_ns, FILE *stream)
{
    char time[32];
    snprintf(time, sizeof time, "%10.3f", (double)offset_ns / NS_PER_S);
    write_rows(counts, time, stream);
}
