/* Counts as JSON. What was not measured is null. */
#include "models/count/counts.h"

/* Jansson's integers are signed. */
static json_t *number_if(bool known, uint64_t value)
{
    if (!known)
        return json_null();
    return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
}

static json_t *mean_json(const struct count_series *series)
{
    return number_if(series->values.count > 0, count_series_mean(series));
}

static json_t *spread_json(const struct count_series *series)
{
    struct count_spread spread;
    if (!count_series_spread(series, &spread))
        return json_null();
    json_t *values = json_array();
    vector_each (value, &series->values)
        json_array_append_new(values, number_if(true, *value));
    return json_pack("{sf sf sf sf so}", "mean", spread.mean, "stddev", spread.deviation, "low",
                     spread.mean - spread.margin, "high", spread.mean + spread.margin, "values",
                     values);
}

static json_t *derived_json(const struct counts *counts, const struct count_row *row)
{
    struct derived derived;
    if (!counts_derive(counts, row, &derived))
        return json_null();
    return json_pack("{ss sf}", "name", derived.name, "value", derived.value);
}

static json_t *row_json(const struct counts *counts, const struct count_row *row)
{
    const struct count *count = &row->count;
    json_t *object = json_object();
    json_object_set_new(object, "name", json_text(count->event->name));
    json_object_set_new(object, "value", number_if(count_has_value(count), count->value));
    json_object_set_new(object, "unit",
                        json_string(event_is_clock(count->event) ? "ns" : "events"));
    json_object_set_new(object, "raw", number_if(count_has_value(count), count->reading.raw));
    json_object_set_new(object, "enabled_ns", number_if(count->timed, count->reading.enabled_ns));
    json_object_set_new(object, "running_ns", number_if(count->timed, count->reading.running_ns));
    json_object_set_new(object, "status", json_string(count_status_name(count->status)));
    json_object_set_new(object, "source", json_string(count->source));
    json_object_set_new(object, "scope", json_string(count_scope_name(count->scope)));
    json_object_set_new(object, "derived", derived_json(counts, row));
    json_object_set_new(object, "spread", spread_json(&row->value));
    return object;
}

json_t *counts_json(const struct counts *counts)
{
    json_t *document = json_object(), *events = json_array();
    vector_each (row, &counts->rows)
        json_array_append_new(events, row_json(counts, row));
    json_object_set_new(document, "events", events);
    json_object_set_new(document, "runs", number_if(true, counts->runs));
    json_object_set_new(document, "elapsed_ns", mean_json(&counts->elapsed_ns));
    json_object_set_new(document, "elapsed_spread", spread_json(&counts->elapsed_ns));
    json_object_set_new(document, "user_ns", mean_json(&counts->user_ns));
    json_object_set_new(document, "system_ns", mean_json(&counts->system_ns));
    return document;
}
