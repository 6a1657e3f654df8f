/* One row for each event. The first seven columns are in the order of `perf stat -x`. What was not
 * measured is an empty field. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "count/output/format.h"

static const char *const columns[] = {
    "value",   "unit",         "event",      "running_ns", "running_percent",
    "derived", "derived_name", "status",     "source",     "scope",
    "low",     "high",         "elapsed_ns",
};

struct row_writer {
    FILE *stream;
    const char *separator;
    size_t fields;
};

/* Any field may need quotes, since the separator may be '.' or '-'. */
static void add_field(struct row_writer *row, const char *field)
{
    bool quoted = strpbrk(field, row->separator) || strchr(field, '"');
    fputs(row->fields++ ? row->separator : "", row->stream);
    fputs(quoted ? "\"" : "", row->stream);
    for (const char *character = field; *character; character++) {
        if (*character == '"')
            fputc('"', row->stream);
        fputc(*character, row->stream);
    }
    fputs(quoted ? "\"" : "", row->stream);
}

PRINTF_LIKE(3) static void add_number(struct row_writer *row, bool known, const char *format, ...)
{
    char number[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(number, sizeof number, format, arguments);
    va_end(arguments);
    add_field(row, known ? number : "");
}

static void add_name(struct row_writer *row, const char *name)
{
    struct text field = {0};
    /* A spreadsheet would run it as a formula. */
    if (strspn(name, "=+-@"))
        text_add_char(&field, '\'');
    text_add_printable_string(&field, name);
    add_field(row, text_string(&field));
    text_free(&field);
}

static void add_count(struct row_writer *out, const struct counts *counts,
                      const struct count_row *row)
{
    const struct count *count = &row->count;
    const struct reading *reading = &count->reading;
    struct derived derived = {.name = ""};
    struct count_spread spread = {0};
    bool has_derived = counts_derive(counts, row, &derived);
    bool has_spread = count_series_spread(&row->value, &spread);
    double share =
        reading->enabled_ns ? (double)reading->running_ns / (double)reading->enabled_ns : 1;

    add_number(out, count_has_value(count), "%" PRIu64, count->value);
    add_field(out, event_is_clock(count->event) ? "ns" : "");
    add_name(out, count->event->name);
    add_number(out, count->timed, "%" PRIu64, reading->running_ns);
    add_number(out, count->timed && (reading->enabled_ns || count_has_value(count)), "%.2f",
               100 * share);
    add_number(out, has_derived, "%.3f", derived.value);
    add_field(out, derived.name);
    add_field(out, count_status_name(count->status));
    add_field(out, count->source);
    add_field(out, count_scope_name(count->scope));
    add_number(out, has_spread, "%.1f", spread.mean - spread.margin);
    add_number(out, has_spread, "%.1f", spread.mean + spread.margin);
    add_number(out, counts->runs > 0, "%" PRIu64, count_series_mean(&counts->elapsed_ns));
}

void counts_csv_write_heading(const char *separator, bool with_time, FILE *stream)
{
    struct row_writer out = {.stream = stream, .separator = separator};
    if (with_time)
        add_field(&out, "time_s");
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++)
        add_field(&out, columns[i]);
    fputc('\n', stream);
}

void counts_csv_write(const struct counts *counts, const char *separator, const char *time,
                      FILE *stream)
{
    vector_each (row, &counts->rows) {
        struct row_writer out = {.stream = stream, .separator = separator};
        if (time)
            add_field(&out, time);
        add_count(&out, counts, row);
        fputc('\n', stream);
    }
}
