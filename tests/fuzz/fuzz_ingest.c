/* The input is a line each for the name, from, until, format, sampleRate, units and Content-Type,
 * and then the body. */
#include <string.h>

#include "base/clock.h"
#include "fleet/ingest/ingest.h"
#include "fleet/snapshot_times.h"
#include "fleet/spread.h"
#include "fuzz.h"

static void check(const struct upload *upload)
{
    MUST_HOLD(upload->start_wall_ns <= upload->end_wall_ns);
    size_t with_counts = 0;
    vector_each (series, &upload->series) {
        size_t count;
        labels_of(upload->table, series->labels, &count);
        bool of_gauge = labels_value(upload->table, series->labels, LABEL_SENDER);
        const char *metric = labels_value(upload->table, series->labels, LABEL_METRIC);
        bool has_length = labels_value(upload->table, series->labels, LABEL_LENGTH);
        MUST_HOLD(metric && count - of_gauge - has_length <= INGEST_LABELS_MAX + 1);
        if (strcmp(metric, METRIC_SNAPSHOTS) == 0 || strcmp(metric, METRIC_TIMES) == 0) {
            MUST_HOLD(of_gauge && series != upload->series.items);
            continue;
        }
        with_counts += series->counts.count && series->counts.items[0].weight;
        MUST_HOLD(labels_value(upload->table, series->labels, "service"));
    }
    MUST_HOLD(upload->series.count >= 1 && with_counts <= INGEST_SERIES_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_span rest = {(const char *)data, size};
    char *fields[7];
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        const char *end = memchr(rest.bytes, '\n', rest.size);
        size_t taken = end ? (size_t)(end - rest.bytes) + 1 : 0;
        fields[i] = end ? xstrndup(rest.bytes, taken - 1) : NULL;
        rest = (struct byte_span){rest.bytes + taken, rest.size - taken};
    }
    const struct ingest_call call = {fields[0],
                                     fields[1],
                                     fields[2],
                                     fields[3],
                                     fields[4],
                                     fields[5],
                                     .content_type = fields[6],
                                     .key = "key",
                                     .body = rest,
                                     .arrived_wall_ns = 1772398020 * NS_PER_S};
    const struct ingest_limits limits = {{.bytes = 1 << 20,
                                          .memory = 8 << 20,
                                          .depth = 256,
                                          .calls = 1 << 15,
                                          .labels = 32,
                                          .name = 64},
                                         .ahead_ns = INT64_MAX,
                                         .behind_ns = INT64_MAX};
    struct stack_table *table = stack_table_new();
    struct upload upload;
    struct error error;
    if (ingest_read(&call, &limits, table, &upload, &error) == 0) {
        check(&upload);
        upload_free(&upload);
    }
    stack_table_free(table);
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        free(fields[i]);
    return 0;
}
