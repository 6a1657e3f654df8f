/* From the body of an upload to a profile for each of its metrics. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/gzip.h"
#include "base/io/text_file.h"
#include "base/json.h"
#include "fleet/ingest/parts.h"
#include "profile/gauge.h"
#include "store/selector.h"

enum {
    DEFAULT_RATE_HZ = 100,
    CONFIG_BYTES_MAX = 16 * 1024
};

struct body_reader {
    const struct ingest_call *call;
    const struct profile_type *type;
    struct read_limits limits;
    struct stack_table *table;
    struct profile_list *list;
    uint32_t *gauges;
    struct error *error;
};

static bool is(const char *word, const char *expected)
{
    return word && strcasecmp(word, expected) == 0;
}

/* Samples become time at once, so that those taken at different rates add up rightly. */
static int weigh_by_rate(const struct body_reader *reader, struct profile *profile)
{
    const char *given = reader->call->sample_rate;
    double rate_hz = 0;
    if (given && *given && (!selector_number(given, &rate_hz) || rate_hz < 0 || rate_hz > 1e9))
        return error_usage(reader->error, "sampleRate=%s is no number of samples a second",
                           excerpt_of(given, strlen(given)).text);
    double period_ns = round((double)NS_PER_S / (rate_hz > 0 ? rate_hz : DEFAULT_RATE_HZ));
    if (period_ns * ((double)profile->total.weight + 1) >= 0x1p62)
        return error_set(reader->error, 0, "its samples add up to too much time");
    vector_each (row, &profile->rows)
        row->amount.weight *= (uint64_t)period_ns;
    profile->total.weight *= (uint64_t)period_ns;
    profile->weight_is_time = true;
    return 0;
}

/* For a profile that does not say what it measures. */
static int name_by_type(const struct body_reader *reader, struct profile *profile)
{
    bool is_samples = !profile->uncounted && !profile->weight_is_time;
    if (is_samples && is(reader->type->units, "samples") && weigh_by_rate(reader, profile) < 0)
        return -1;
    if (profile->weight_is_millionths)
        return error_set(reader->error, 0, "it has a count with decimals");
    profile->event = ingest_metric_name(profile, reader->type->stem);
    return 0;
}

/* Call it once the profile has its metric's name. Clients send `sum` by default, whatever the type,
 * so that does not overrule the name. */
static void mark_if_gauge(const struct body_reader *reader, size_t index, const char *aggregation)
{
    if (is(aggregation, "average") || gauge_is_named(reader->list->profiles.items[index]->event))
        *reader->gauges |= 1U << index;
}

static int read_text(const struct body_reader *reader, struct byte_span body)
{
    /* Clients send units=samples by default, whatever the type. */
    const char *units = reader->call->units;
    if (!units || !*units || is(units, "samples"))
        units = reader->type->units;
    struct profile *profile = ingest_folded_read(body, !is(reader->call->format, "lines"), units,
                                                 reader->limits, reader->table, reader->error);
    if (!profile)
        return -1;
    vector_push(&reader->list->profiles, profile);
    if (name_by_type(reader, profile) < 0)
        return -1;
    mark_if_gauge(reader, 0, reader->call->aggregation);
    return 0;
}

/* Both are in one table, so equal stacks have equal ids. A total that fell was reset. */
static void subtract(struct profile *profile, const struct profile *earlier)
{
    struct intern keys = {0};
    vector_each (row, &earlier->rows)
        intern_add(&keys, (uint32_t[]){row->thread, row->stack, row->labels}, 3 * sizeof(uint32_t));
    vector_each (row, &profile->rows) {
        uint32_t key[] = {row->thread, row->stack, row->labels}, index;
        if (!intern_find(&keys, key, sizeof key, &index))
            continue;
        struct amount before = earlier->rows.items[index].amount;
        if (before.weight <= row->amount.weight && before.samples <= row->amount.samples) {
            row->amount.weight -= before.weight;
            row->amount.samples -= before.samples;
        }
    }
    intern_free(&keys);
}

static bool is_cumulative(const char *type, const json_t *settings)
{
    if (settings)
        return json_is_true(json_object_get(settings, "cumulative"));
    return has_prefix(type, "alloc_") || is(type, "contentions") || is(type, "delay");
}

/* Go's mutex and block profiles have the same sample types. Only `config` tells them apart. */
static int settle_type(const struct body_reader *reader, struct profile *profile,
                       const struct profile_list *earlier, const json_t *config)
{
    const json_t *settings = json_object_get(config, profile->event);
    vector_each (before, &earlier->profiles)
        if (is((*before)->event, profile->event) && is_cumulative(profile->event, settings))
            subtract(profile, *before);
    if (is(profile->event, "samples"))
        return name_by_type(reader, profile);
    const char *shown = json_string_value(json_object_get(settings, "display-name"));
    bool is_cpu = profile->weight_is_time && is(profile->event, "cpu");
    profile->event =
        ingest_metric_name(profile, shown && *shown && !is_cpu ? shown : profile->event);
    return 0;
}

/* A heap profile has both kinds, so the call's word does not reach the types that accumulate. */
static const char *aggregation_of(const struct body_reader *reader, const char *type,
                                  const json_t *config)
{
    const json_t *settings = json_object_get(config, type);
    const char *stated = json_string_value(json_object_get(settings, "aggregation"));
    if (stated && *stated)
        return stated;
    bool is_alone = reader->list->profiles.count == 1;
    return is_alone || !is_cumulative(type, NULL) ? reader->call->aggregation : NULL;
}

static int read_pprof(const struct body_reader *reader, struct byte_span body,
                      struct byte_span previous, const json_t *config)
{
    struct profile_list earlier = {0};
    int result = pprof_read_all(body.bytes, body.size, reader->limits, reader->table, reader->list,
                                reader->error);
    if (result == 0 && previous.size)
        result = pprof_read_all(previous.bytes, previous.size, reader->limits, reader->table,
                                &earlier, reader->error);
    for (size_t i = 0; result == 0 && i < reader->list->profiles.count; i++) {
        struct profile *profile = reader->list->profiles.items[i];
        const char *aggregation = aggregation_of(reader, profile->event, config);
        result = settle_type(reader, profile, &earlier, config);
        mark_if_gauge(reader, i, aggregation);
    }
    profile_list_free(&earlier);
    return result;
}

static int read_form(const struct body_reader *reader, struct byte_span body)
{
    const char *type = reader->call->content_type;
    struct byte_span profile, previous, settings;
    if (form_data_find(type, body, "profile", &profile, reader->error) < 0 ||
        form_data_find(type, body, "prev_profile", &previous, reader->error) < 0 ||
        form_data_find(type, body, "sample_type_config", &settings, reader->error) < 0)
        return -1;
    if (!profile.bytes)
        return error_usage(reader->error, "the form has no field 'profile'");
    if (is(reader->call->format, "folded") || is(reader->call->format, "lines"))
        return read_text(reader, profile);
    if (settings.size > CONFIG_BYTES_MAX)
        return error_usage(reader->error, "sample_type_config exceeds the limit of %d bytes",
                           CONFIG_BYTES_MAX);
    json_t *config = NULL;
    if (settings.size &&
        !(config = json_loadb(settings.bytes, settings.size, JSON_DECODE_ANY, NULL)))
        return error_usage(reader->error, "the form's sample_type_config is not JSON");
    int result = profile.size ? read_pprof(reader, profile, previous, config) : 0;
    json_decref(config);
    return result;
}

static int check_form_of_body(const struct ingest_call *call, struct error *error)
{
    const char *format = call->format, *encoding = call->content_encoding;
    if (call->content_type && has_prefix(call->content_type, "binary/octet-stream+"))
        format = strchr(call->content_type, '+') + 1;
    if (format && *format && !is(format, "folded") && !is(format, "collapsed") &&
        !is(format, "lines") && !is(format, "pprof"))
        return error_set(error, ENOTSUP, "the format '%s' is not read: send folded, lines or pprof",
                         excerpt_of(format, strlen(format)).text);
    if (encoding && *encoding && !is(encoding, "gzip") && !is(encoding, "x-gzip") &&
        !is(encoding, "identity"))
        return error_set(error, ENOTSUP, "the Content-Encoding '%s' is not read: send gzip or none",
                         excerpt_of(encoding, strlen(encoding)).text);
    return 0;
}

int ingest_body_read(const struct ingest_call *call, const struct profile_type *type,
                     struct read_limits limits, struct stack_table *table, struct ingest_body *read,
                     struct error *error)
{
    const struct body_reader reader = {call,        type,          limits, table,
                                       &read->list, &read->gauges, error};
    struct byte_span body = call->body;
    struct text plain = {0};
    int result = check_form_of_body(call, error);
    if (result == 0 && gzip_has_magic(body.bytes, body.size)) {
        result = gunzip_all(body.bytes, body.size, limits.bytes, &plain, error);
        body = (struct byte_span){text_string(&plain), plain.length};
    }
    if (result == 0 && body.size > limits.bytes)
        result =
            error_set(error, EFBIG, "it exceeds the limit of %s", bytes_text(limits.bytes).text);
    if (result == 0)
        result = form_data_is(call->content_type) ? read_form(&reader, body)
                 : !is(call->format, "pprof")     ? read_text(&reader, body)
                 : body.size ? read_pprof(&reader, body, (struct byte_span){0}, NULL)
                             : 0;
    text_free(&plain);
    return result;
}
