#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/short_list.h"
#include "cli/report.h"
#include "profile/profile.h"
#include "report/info.h"
#include "report/table.h"

enum {
    VALUES_SHOWN = 8
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : "-";
}

static uint64_t number_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static bool has(const json_t *object, const char *key)
{
    return !json_is_null(json_object_get(object, key));
}

static void print_line(const char *heading, struct text *line, FILE *stream)
{
    if (line->length) {
        fprintf(stream, "  %-9s", heading);
        report_print_safely(line->bytes, stream);
        fputc('\n', stream);
    }
    text_free(line);
}

static void print_run(const json_t *info, FILE *stream)
{
    struct text line = {0};
    const json_t *command = json_object_get(info, "command"),
                 *machine = json_object_get(info, "machine");
    for (size_t i = 0; i < json_array_size(command); i++) {
        text_add(&line, i ? " " : "");
        text_add_shell_word(&line, json_string_value(json_array_get(command, i)) ?: "");
    }
    print_line("Command", &line, stream);
    if (has(machine, "host"))
        text_printf(&line, "%s: %s, %s, %s CPUs (%s)", text_at(machine, "host"),
                    text_at(machine, "kernel"), text_at(machine, "architecture"),
                    with_commas(number_at(machine, "cpus")).text, text_at(machine, "processor"));
    print_line("Machine", &line, stream);
    time_t start = (time_t)(number_at(info, "start_wall_ns") / NS_PER_S);
    struct tm local;
    char date[64];
    if (start && localtime_r(&start, &local) && strftime(date, sizeof date, "%FT%T%z", &local))
        text_printf(&line, "%s, for ", date);
    text_add(&line, duration_text(number_at(info, "duration_ns")).text);
    print_line("Time", &line, stream);
}

static void add_headings(struct table *table, const char *const *names, const char *alignments)
{
    for (size_t i = 0; alignments[i]; i++)
        table_add(table, alignments[i] == '>' ? RIGHT : LEFT, "%s", names[i]);
    table_end_row(table);
}

static void add_streams(struct table *table, const json_t *streams)
{
    add_headings(table,
                 (const char *const[]){"stream", "", "holds", "total", "lost", "event", "source"},
                 "<><>><<");
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        const char *unit = text_at(stream, "unit");
        struct profile in_unit = {.weight_is_time = strcmp(unit, "nanoseconds") == 0,
                                  .weight_is_bytes = strcmp(unit, "bytes") == 0,
                                  .weight_is_millionths = strcmp(unit, "millionths") == 0};
        table_add(table, LEFT, "%s", text_at(stream, "name"));
        table_add(table, RIGHT, "%s",
                  has(stream, "count") ? with_commas(number_at(stream, "count")).text : "");
        table_add(table, LEFT, "%s", has(stream, "count") ? text_at(stream, "holds") : "sums");
        table_add(table, RIGHT, "%s",
                  profile_weight_text(&in_unit, (double)number_at(stream, "weight")).text);
        table_add(table, RIGHT, "%s", with_commas(number_at(stream, "lost")).text);
        table_add(table, LEFT, "%s", text_at(stream, "event"));
        table_add(table, LEFT, "%s", text_at(stream, "source"));
        table_end_row(table);
    }
}

static void add_counts(struct table *table, const json_t *counts)
{
    add_headings(table, (const char *const[]){"count", "value", "status", "source"}, "<><<");
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *count = json_array_get(counts, i);
        const char *name = text_at(count, "name");
        uint64_t value = number_at(count, "value");
        table_add(table, LEFT, "%s", name);
        table_add(table, RIGHT, "%s", has(count, "value") ? with_commas(value).text : "-");
        table_add(table, LEFT, "%s", text_at(count, "status"));
        table_add(table, LEFT, "%s", text_at(count, "source"));
        table_end_row(table);
    }
}

static void add_labels(struct table *table, const json_t *labels)
{
    add_headings(table, (const char *const[]){"label", "values"}, "<<");
    const char *key;
    json_t *values;
    json_object_foreach((json_t *)labels, key, values)
    {
        struct short_list list = {.shown_max = VALUES_SHOWN};
        for (size_t i = 0; i < json_array_size(values); i++)
            short_list_add(&list, "%s", json_string_value(json_array_get(values, i)));
        char *shown = short_list_end(&list);
        table_add(table, LEFT, "%s", key);
        table_add(table, LEFT, "%s", shown ?: "");
        table_end_row(table);
        free(shown);
    }
}

static void print_section(void (*add)(struct table *, const json_t *), const json_t *rows,
                          FILE *stream)
{
    if (!json_array_size(rows) && !json_object_size(rows))
        return;
    struct table table = {0};
    add(&table, rows);
    fputc('\n', stream);
    table_print(&table, stream);
}

void info_print(const json_t *info, FILE *stream)
{
    char *headline = xasprintf("%s: %s, written by cst %s", text_at(info, "file"),
                               text_at(info, "title"), text_at(info, "tool"));
    report_print_safely(headline, stream);
    fputs("\n\n", stream);
    free(headline);
    print_run(info, stream);
    print_section(add_streams, json_object_get(info, "streams"), stream);
    print_section(add_counts, json_object_get(info, "counts"), stream);
    print_section(add_labels, json_object_get(info, "labels"), stream);
    const json_t *notes = json_object_get(info, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        fputs(i ? "" : "\n", stream);
        report_print_safely(json_string_value(json_array_get(notes, i)), stream);
        fputc('\n', stream);
    }
}
