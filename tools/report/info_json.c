#include <string.h>

#include "base/json.h"
#include "report/info.h"

struct tally {
    uint64_t rows, weight;
};

static void tally_sample(const struct stored_sample *sample, void *context)
{
    struct tally *tally = context;
    tally->rows += sample->count;
    tally->weight += sample->weight;
}

static void tally_wait(const struct stored_wait *wait, void *context)
{
    struct tally *tally = context;
    tally->rows++;
    tally->weight += wait->duration_ns;
}

static void tally_interval(const struct stored_interval *interval, void *context)
{
    struct tally *tally = context;
    tally->rows++;
    tally->weight += interval->end_ns - interval->begin_ns;
}

static void tally_event(UNUSED const struct stored_event *event, void *context)
{
    struct tally *tally = context;
    tally->rows++;
    tally->weight++;
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static int add_stream(json_t *streams, struct recording *recording, const struct stream *stream,
                      struct error *error)
{
    struct tally tally = {0};
    const char *rows = "samples", *unit = stream->unit;
    int status;
    if (strcmp(stream->name, STREAM_WAIT) == 0) {
        rows = "waits";
        status = recording_each_wait(recording, tally_wait, &tally, error);
    } else if (strcmp(stream->name, STREAM_REQUESTS) == 0) {
        rows = "stretches";
        unit = "nanoseconds";
        status = recording_each_interval(recording, tally_interval, &tally, error);
    } else if (strcmp(stream->name, STREAM_EVENTS) == 0) {
        rows = unit = "events";
        status = recording_each_event(recording, tally_event, &tally, error);
    } else {
        status = recording_each_sample(recording, stream->id, tally_sample, &tally, error);
    }
    json_array_append_new(
        streams,
        json_pack("{so so so ss so so so so so so}", "name", json_text(stream->name), "event",
                  json_text(stream->event), "source", json_text(stream->source), "holds", rows,
                  "count", tally.weight && !tally.rows ? json_null() : number(tally.rows), "weight",
                  number(tally.weight), "unit", json_text(unit), "period",
                  stream->period ? number(stream->period) : json_null(), "rate_hz",
                  stream->rate_hz > 0 ? json_real(stream->rate_hz) : json_null(), "lost",
                  number(stream->lost)));
    return status;
}

static json_t *counts_json(const struct recording *recording)
{
    json_t *counts = json_array();
    vector_each (count, &recording->counts)
        json_array_append_new(
            counts, json_pack("{so so so so so so so}", "name", json_text(count->name), "value",
                              count->known ? number(count->value) : json_null(), "enabled_ns",
                              number(count->enabled_ns), "running_ns", number(count->running_ns),
                              "status", json_text(count->status), "source",
                              json_text(count->source), "scope", json_text(count->scope)));
    return counts;
}

/* {key: [values]} */
struct label_lists {
    json_t *object;
    struct intern seen;
};

static void add_label(struct label_lists *lists, const char *key, const char *value)
{
    char *pair = xasprintf("%zu:%s%s", strlen(key), key, value);
    uint32_t known = intern_count(&lists->seen);
    if (*value && intern_add_string(&lists->seen, pair) == known) {
        json_t *valid = json_text(key);
        if (!json_object_get(lists->object, json_string_value(valid)))
            json_object_set_new(lists->object, json_string_value(valid), json_array());
        json_array_append_new(json_object_get(lists->object, json_string_value(valid)),
                              json_text(value));
        json_decref(valid);
    }
    free(pair);
}

static json_t *labels_json(const struct recording *recording, const struct stack_table *table)
{
    struct label_lists lists = {.object = json_object()};
    vector_each (thread, &recording->threads)
        add_label(&lists, "thread", thread->name);
    for (label_set_id set = 0; set < intern_count(&table->label_sets); set++) {
        size_t count;
        const struct label *labels = labels_of(table, set, &count);
        for (size_t i = 0; i < count; i++)
            add_label(&lists, stack_table_string(table, labels[i].key),
                      stack_table_string(table, labels[i].value));
    }
    intern_free(&lists.seen);
    return lists.object;
}

json_t *info_json(struct recording *recording, const struct stack_table *table, const char *path,
                  struct error *error)
{
    const struct stored_run *run = &recording->run;
    json_t *streams = json_array();
    vector_each (stream, &recording->streams) {
        if (add_stream(streams, recording, stream, error) < 0) {
            json_decref(streams);
            return NULL;
        }
    }
    json_t *machine =
        json_pack("{so so so so so}", "host", json_text(run->host), "kernel",
                  json_text(run->kernel), "architecture", json_text(run->architecture), "processor",
                  json_text(run->processor), "cpus", run->cpus ? number(run->cpus) : json_null());
    return json_pack("{so so so so? so so so so sb so so so so}", "file", json_text(path), "tool",
                     json_text(run->tool), "title", json_text(run->title), "command",
                     run->command ? json_loads(run->command, 0, NULL) : NULL, "machine", machine,
                     "start_ns", number(run->start_ns), "start_wall_ns",
                     run->start_wall_ns ? number(run->start_wall_ns) : json_null(), "duration_ns",
                     number(run->end_ns - run->start_ns), "complete", run->complete, "streams",
                     streams, "counts", counts_json(recording), "labels",
                     labels_json(recording, table), "notes", json_notes(&recording->notes));
}
