#include "annotate/mca/report.h"

#include <string.h>

#include "base/io/file.h"

enum section {
    SECTION_NONE,
    SECTION_INSTRUCTIONS,
    SECTION_UNITS,
    SECTION_TOTAL_PRESSURE,
    SECTION_PRESSURE,
};

struct reader {
    enum section section;
    double iterations;
    VECTOR(char *) units; /* one to a column */
    size_t busiest;
};

/* A dash is 0. */
static double column(const char *line, size_t index)
{
    for (line += strspn(line, " "); index--; line += strspn(line, " "))
        line += strcspn(line, " ");
    return strtod(line, NULL);
}

static void read_labelled(const char *line, const char *label, double *value)
{
    if (has_prefix(line, label))
        *value = strtod(line + strlen(label), NULL);
}

/* A divider's port is held for as long as the divider, whose name says more. */
static void find_busiest(struct reader *reader, struct mca_report *report, const char *line)
{
    double best = 0;
    for (size_t i = 0; i < reader->units.count; i++) {
        double cycles = column(line, i);
        double rank = strstr(reader->units.items[i], "Div") ? cycles * 1.1 : cycles;
        if (rank > best) {
            best = rank;
            reader->busiest = i;
            report->unit_cycles = cycles;
            snprintf(report->unit, sizeof report->unit, "%s", reader->units.items[i]);
        }
    }
}

static void read_line(struct reader *reader, struct mca_report *report, const char *line)
{
    bool is_heading = *line == '[';
    if (!*line) {
        reader->section = SECTION_NONE;
    } else if (has_prefix(line, "[1]    [2]")) {
        reader->section = SECTION_INSTRUCTIONS;
    } else if (has_prefix(line, "Resources:")) {
        reader->section = SECTION_UNITS;
    } else if (has_prefix(line, "Resource pressure per iteration:")) {
        reader->section = SECTION_TOTAL_PRESSURE;
    } else if (has_prefix(line, "Resource pressure by instruction:")) {
        reader->section = SECTION_PRESSURE;
    } else if (reader->section == SECTION_INSTRUCTIONS) {
        vector_push(&report->latencies, column(line, 1));
    } else if (reader->section == SECTION_UNITS && strstr(line, "- ")) {
        vector_push(&reader->units, xstrdup(strstr(line, "- ") + 2));
    } else if (reader->section == SECTION_TOTAL_PRESSURE && !is_heading) {
        find_busiest(reader, report, line);
    } else if (reader->section == SECTION_PRESSURE && !is_heading) {
        vector_push(&report->holds, column(line, reader->busiest));
    } else {
        read_labelled(line, "Iterations:", &reader->iterations);
        read_labelled(line, "Total Cycles:", &report->cycles);
        read_labelled(line, "Block RThroughput:", &report->throughput_cycles);
    }
}

bool mca_report_read(struct mca_report *report, FILE *stream)
{
    *report = (struct mca_report){0};
    struct reader reader = {0};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0) {
        line[strcspn(line, "\n")] = '\0';
        read_line(&reader, report, line);
    }
    free(line);
    vector_each (unit, &reader.units)
        free(*unit);
    vector_free(&reader.units);
    if (!(reader.iterations > 0))
        return false;
    report->cycles /= reader.iterations;
    return report->latencies.count && report->latencies.count == report->holds.count;
}

void mca_report_free(struct mca_report *report)
{
    vector_free(&report->latencies);
    vector_free(&report->holds);
}
