#include "query/metric.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

static const struct metric METRICS[] = {
    {"cpu", {STREAM_CPU}, false, ""},
    {"wait", {NULL}, true, ""},
    {"wall", {STREAM_CPU}, true, ""},
    {"memory", {STREAM_TOUCHED}, false, "--metric memory "},
    {"touched", {STREAM_TOUCHED}, false, "--metric memory "},
    {"allocated", {STREAM_ALLOCATED}, false, "--metric memory "},
    {"network", {STREAM_SENT, STREAM_RECEIVED}, false, "--metric network "},
    {"sent", {STREAM_SENT}, false, "--metric network "},
    {"received", {STREAM_RECEIVED}, false, "--metric network "},
};

/* A selector spells a metric with its unit: cpu_nanoseconds. */
static bool spells(const char *typed, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(typed, name, length) == 0 &&
           (!typed[length] || strcasecmp(typed + length, "_nanoseconds") == 0 ||
            strcasecmp(typed + length, "_bytes") == 0);
}

static bool is_measure(const struct stream *stream)
{
    return strcmp(stream->name, STREAM_REQUESTS) != 0 && strcmp(stream->name, STREAM_EVENTS) != 0;
}

static const char *default_name(const struct recording *recording)
{
    if (!recording || recording_stream(recording, STREAM_CPU))
        return "cpu";
    vector_each (stream, &recording->streams)
        if (is_measure(stream) && strcmp(stream->name, STREAM_WAIT) != 0)
            return stream->name;
    return recording_stream(recording, STREAM_WAIT) ? "wait" : "cpu";
}

struct metric metric_named(const char *name, const struct recording *first)
{
    name = name ? name : default_name(first);
    for (size_t i = 0; i < ARRAY_LENGTH(METRICS); i++)
        if (spells(name, METRICS[i].name))
            return METRICS[i];
    return (struct metric){.name = name, .streams = {name}};
}

/* A stream answers to its event's name too: cpu-clock. */
static const struct stream *find_stream(const struct recording *recording, const char *name)
{
    const struct stream *by_event = NULL;
    vector_each (stream, &recording->streams) {
        if (is_measure(stream) && strcasecmp(stream->name, name) == 0)
            return stream;
        if (!by_event && is_measure(stream) && stream->event && strcmp(stream->event, name) == 0)
            by_event = stream;
    }
    return by_event;
}

size_t metric_streams(const struct metric *metric, const struct recording *recording,
                      const struct stream *streams[static METRIC_STREAMS])
{
    size_t count = 0;
    for (; count < ARRAY_LENGTH(metric->streams) && metric->streams[count]; count++)
        streams[count] = find_stream(recording, metric->streams[count]);
    if (metric->with_waits)
        streams[count++] = recording_stream(recording, STREAM_WAIT);
    return count;
}

static int refuse(const struct metric *metric, const struct recording *recording, const char *path,
                  struct error *error)
{
    struct suggestions near = {.typed = metric->name};
    struct text has = {0};
    vector_each (stream, &recording->streams) {
        if (is_measure(stream)) {
            text_printf(&has, "%s%s", has.length ? ", " : "", stream->name);
            suggestions_consider(&near, stream->name, stream->name);
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(METRICS); i++)
        suggestions_consider(&near, METRICS[i].name, METRICS[i].name);
    const char *list = has.length ? has.bytes : "no samples and no waits";
    if (metric->recorded_by)
        error_usage(error,
                    "the metric '%s' was not recorded in %s, which has %s. Record it with "
                    "`cst sample %s-o run.cst -- COMMAND`.",
                    metric->name, path, list, metric->recorded_by);
    else
        error_usage(error,
                    "no metric '%s' in %s, which has %s.%s If it is an event, record it with "
                    "`cst sample -e %s -o run.cst -- COMMAND`.",
                    metric->name, path, list, suggestions_sentence(&near), metric->name);
    text_free(&has);
    return -1;
}

int metric_check(const struct metric *metric, const struct recording *recording, const char *path,
                 struct error *error)
{
    const struct stream *streams[METRIC_STREAMS];
    size_t count = metric_streams(metric, recording, streams);
    for (size_t i = 0; i < count; i++)
        if (!streams[i] || (metric->with_waits && !stream_is_in(streams[i], "nanoseconds")))
            return refuse(metric, recording, path, error);
    return 0;
}

bool stream_is_in(const struct stream *stream, const char *unit)
{
    return stream && stream->unit && strcmp(stream->unit, unit) == 0;
}

void metric_describe(const struct metric *metric, const struct recording *recording,
                     struct profile *about)
{
    const struct stream *streams[METRIC_STREAMS];
    size_t count = metric_streams(metric, recording, streams);
    for (size_t i = 0; i < count; i++) {
        about->lost += streams[i]->lost;
        about->truncated += streams[i]->truncated;
        about->throttled += streams[i]->throttled;
        if (i > 0) {
            about->period = about->period == streams[i]->period ? about->period : 0;
            about->event = metric->name;
            continue;
        }
        about->source = streams[i]->source;
        about->event = streams[i]->event ? streams[i]->event : streams[i]->name;
        about->weight_is_time = stream_is_in(streams[i], "nanoseconds");
        about->weight_is_bytes = stream_is_in(streams[i], "bytes");
        about->weight_is_millionths = stream_is_in(streams[i], "millionths");
        about->period = streams[i]->period;
        about->rate_hz = streams[i]->rate_hz;
        if (about->weight_is_bytes) /* "74 MiB touched" says more than "of page-faults" */
            about->event = streams[i]->name;
        /* `cst report -o` keeps the sums of such weights, and not what they rested on. */
        about->uncounted = streams[i]->exact && strcmp(recording->run.tool ?: "", "report") == 0;
        about->elapsed = about->uncounted && (strcmp(streams[i]->name, "off-cpu") == 0 ||
                                              strcmp(streams[i]->name, "elapsed") == 0);
    }
    about->title = recording->run.shared_title;
    if (metric->with_waits) {
        about->event = metric->streams[0] ? "wall" : "off-cpu";
        about->elapsed = true;
        about->period = 0;
    }
}

const char *metric_topic(const struct metric *metric)
{
    const char *stream = metric->streams[0];
    bool network =
        stream && (strcmp(stream, STREAM_SENT) == 0 || strcmp(stream, STREAM_RECEIVED) == 0);
    return network ? "network" : stream;
}
