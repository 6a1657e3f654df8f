#include "trace/parts/latencies.h"

#include <string.h>

#include "base/clock.h"
#include "base/stats/histogram.h"
#include "models/trace/entry_fields.h"

enum {
    NAMES_MAX = 1000, /* a program may put an id into each span's name */
    DRAWN_MAX = 12
};

struct latency {
    const char *kind, *name;
    uint64_t untimed; /* ended with no duration, or with only a lower bound */
    struct histogram histogram;
};

struct ranking {
    VECTOR(const struct latency *) all;
};

static struct latency *latency_of(struct latencies *latencies, const char *kind, const char *name)
{
    struct text *key = &latencies->key;
    text_truncate(key, 0);
    text_add(key, kind);
    text_add_char(key, ' ');
    size_t name_offset = key->length;
    text_add(key, name);
    uint32_t id;
    if (intern_find(&latencies->keys, key->bytes, key->length, &id))
        return latencies->all.items[id];
    if (latencies->all.count >= NAMES_MAX) {
        text_truncate(key, name_offset);
        text_add(key, "[other]");
        if (intern_find(&latencies->keys, key->bytes, key->length, &id))
            return latencies->all.items[id];
    }
    id = intern_add(&latencies->keys, key->bytes, key->length);
    struct latency *latency = xcalloc(1, sizeof *latency);
    latency->kind = kind;
    latency->name = (const char *)intern_get(&latencies->keys, id) + name_offset;
    vector_push(&latencies->all, latency);
    return latency;
}

void latencies_add(const struct timeline_entry *entry, void *context)
{
    struct latency *latency;
    if (entry->kind == ENTRY_CALL)
        latency = latency_of(context, entry->event, entry->call.name);
    else if (entry->kind == ENTRY_EVENT && entry->since_entry.paired)
        latency = latency_of(context, "event", entry->event);
    else if (entry->kind == ENTRY_SPAN && entry->boundary.end)
        latency = latency_of(context, "span", entry->context.span ?: "?");
    else if (entry->kind == ENTRY_REQUEST && entry->boundary.end)
        latency = latency_of(context, "request", "");
    else if (entry->kind == ENTRY_STALL)
        latency = latency_of(context, stall_is_idle(&entry->stall) ? "idle" : "stall", "");
    else
        return;
    struct field_value duration = entry_duration(entry);
    if (duration.type == VALUE_NONE ||
        (entry->kind == ENTRY_STALL && (entry->stall.began_earlier || entry->stall.unfinished)))
        latency->untimed++;
    else
        histogram_add(&latency->histogram, duration.number);
}

static int compare_latencies(const void *a, const void *b)
{
    const struct latency *first = *(struct latency *const *)a,
                         *second = *(struct latency *const *)b;
    return COMPARE(!strcmp(first->kind, "idle"), !strcmp(second->kind, "idle"))
               ?: COMPARE(second->histogram.total_ns, first->histogram.total_ns)
               ?: strcmp(first->name, second->name);
}

static struct ranking rank(const struct latencies *latencies)
{
    struct ranking ranking = {0};
    vector_each (latency, &latencies->all)
        vector_push(&ranking.all, *latency);
    vector_sort(&ranking.all, compare_latencies);
    return ranking;
}

static void format_heading(const struct latency *latency, struct text *out)
{
    const struct histogram *histogram = &latency->histogram;
    text_printf(out, "%s%s", latency->kind, *latency->name ? " " : "");
    text_add_printable_string(out, latency->name);
    text_printf(out, ": %s timed", with_commas(histogram->count).text);
    if (latency->untimed)
        text_printf(out, " (and %s not seen whole)", with_commas(latency->untimed).text);
    if (histogram->count)
        text_printf(out, ", median %s, 99th percentile %s, maximum %s, total %s",
                    duration_text(histogram_percentile(histogram, 50)).text,
                    duration_text(histogram_percentile(histogram, 99)).text,
                    duration_text(histogram->max_ns).text, duration_text(histogram->total_ns).text);
    text_add_char(out, '\n');
}

void latencies_format(const struct latencies *latencies, struct text *out)
{
    struct ranking ranking = rank(latencies);
    if (!ranking.all.count)
        text_add(out, "No histogram: no call, span, request or stall ended.\n");
    for (size_t i = 0; i < ranking.all.count; i++) {
        const struct latency *latency = ranking.all.items[i];
        if (i <= DRAWN_MAX)
            text_add_char(out, '\n');
        format_heading(latency, out);
        if (i < DRAWN_MAX && latency->histogram.count)
            histogram_draw(&latency->histogram, out);
    }
    vector_free(&ranking.all);
}

static json_t *measured(const struct histogram *histogram, uint64_t value)
{
    return histogram->count ? json_integer((json_int_t)value) : json_null();
}

static json_t *latency_json(const struct latency *latency)
{
    const struct histogram *histogram = &latency->histogram;
    json_t *buckets = json_array();
    for (unsigned power = 0; power < HISTOGRAM_POWERS - 2; power++) {
        uint64_t count = histogram_bucket(histogram, power);
        if (count)
            json_array_append_new(
                buckets, json_pack("{sI sI sI}", "from_ns", power ? (json_int_t)1 << power : 0,
                                   "below_ns", (json_int_t)2 << power, "count", (json_int_t)count));
    }
    return json_pack("{ss so sI sI so so so so so so}", "kind", latency->kind, "name",
                     json_text(*latency->name ? latency->name : NULL), "count",
                     (json_int_t)histogram->count, "untimed", (json_int_t)latency->untimed,
                     "min_ns", measured(histogram, histogram->min_ns), "median_ns",
                     measured(histogram, histogram_percentile(histogram, 50)), "p99_ns",
                     measured(histogram, histogram_percentile(histogram, 99)), "max_ns",
                     measured(histogram, histogram->max_ns), "total_ns",
                     measured(histogram, histogram->total_ns), "buckets", buckets);
}

json_t *latencies_json(const struct latencies *latencies)
{
    struct ranking ranking = rank(latencies);
    json_t *array = json_array();
    vector_each (latency, &ranking.all)
        json_array_append_new(array, latency_json(*latency));
    vector_free(&ranking.all);
    return array;
}

void latencies_free(struct latencies *latencies)
{
    vector_each (latency, &latencies->all)
        free(*latency);
    vector_free(&latencies->all);
    intern_free(&latencies->keys);
    text_free(&latencies->key);
}
