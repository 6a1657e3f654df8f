#include "fleet/ingest/ingest.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/text_file.h"
#include "fleet/ingest/parts.h"
#include "fleet/snapshot_times.h"
#include "fleet/store.h"
#include "store/time_spec.h"

/* So that a store's sums over many uploads stay within 63 bits. As time, it is two years. */
#define TOTAL_MAX (UINT64_C(1) << 56)

static bool is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* Leaves `value` alone if there is no text. */
static int read_number(const char *what, const char *text, uint64_t most, uint64_t *value,
                       struct error *error)
{
    if (!text || !*text)
        return 0;
    if (!is_digits(text) || (*value = strtoull(text, NULL, 10)) > most)
        return error_usage(error, "%s is '%s', not a whole number up to %llu", what,
                           excerpt_of(text, strlen(text)).text, (unsigned long long)most);
    return 0;
}

/* The number of digits tells seconds from milliseconds, microseconds and nanoseconds. */
static int read_time(const char *what, const char *text, uint64_t now_ns, uint64_t *time_ns,
                     struct error *error)
{
    if (is_digits(text)) {
        size_t digits = strlen(text);
        uint64_t unit_ns = digits < 12   ? NS_PER_S
                           : digits < 15 ? NS_PER_MS
                           : digits < 18 ? NS_PER_US
                                         : 1;
        if (read_number(what, text, INT64_MAX / unit_ns, time_ns, error) < 0)
            return -1;
        *time_ns *= unit_ns;
        return 0;
    }
    struct time_spec spec;
    /* A bare number with decimals reads as an offset, and its origin here is 1970. */
    bool is_number = !text[strspn(text, "0123456789.")];
    if (time_spec_parse(text, now_ns, &spec, error) < 0 ||
        (spec.kind != TIME_SPEC_WALL && !is_number))
        return error_usage(error, "%s is '%s', not a time such as 1772398020 or now-10s", what,
                           excerpt_of(text, strlen(text)).text);
    *time_ns = spec.ns;
    return 0;
}

static struct short_text span_text(uint64_t ns)
{
    double hours = (double)ns / 3600e9;
    struct short_text span = duration_text(ns);
    if (hours >= 1)
        snprintf(span.text, sizeof span.text, "%.1f %s", hours < 48 ? hours : hours / 24,
                 hours < 48 ? "hours" : "days");
    return span;
}

static int read_times(const struct ingest_call *call, const struct ingest_limits *limits,
                      struct upload *upload, struct error *error)
{
    const char *from = call->from && *call->from ? call->from : NULL;
    const char *until = call->until && *call->until ? call->until : NULL;
    uint64_t now_ns = call->arrived_wall_ns, start_ns = 0, end_ns = 0;
    if (read_time("`from`", from ?: until ?: "now", now_ns, &start_ns, error) < 0 ||
        read_time("`until`", until ?: from ?: "now", now_ns, &end_ns, error) < 0)
        return -1;
    if (end_ns < start_ns)
        return error_usage(error, "`until` is before `from`");
    uint64_t longest_ns = 2 * tier_width_ns[TIER_COUNT - 1];
    if (end_ns > now_ns && end_ns - now_ns > limits->ahead_ns)
        return error_set(
            error, EDQUOT,
            "it ends %s ahead of the server's clock, and the limit on clock skew is %s",
            span_text(end_ns - now_ns).text, span_text(limits->ahead_ns).text);
    if (end_ns < now_ns && now_ns - end_ns > limits->behind_ns)
        return error_set(error, EDQUOT, "it is %s old, and the limit of retention is %s",
                         span_text(now_ns - end_ns).text, span_text(limits->behind_ns).text);
    if (end_ns - start_ns > longest_ns)
        return error_set(error, EDQUOT, "it covers %s, and the limit for one upload is %s",
                         span_text(end_ns - start_ns).text, span_text(longest_ns).text);
    /* A sender that does not give its clock still shows that it is ahead, by a start to come. */
    uint64_t sent_ns = start_ns > now_ns ? start_ns : now_ns;
    if (read_number("X-Cst-Sent", call->sent, INT64_MAX, &sent_ns, error) < 0)
        return -1;
    upload->start_wall_ns = start_ns;
    upload->end_wall_ns = end_ns;
    upload->skew_ns = (int64_t)(sent_ns - now_ns);
    return 0;
}

/* The labels of a row's series: the name's, the row's own, and the metric. */
static int series_labels(const struct profile *profile, label_set_id own, label_set_id *set,
                         struct error *error)
{
    struct stack_table *table = profile->table;
    size_t count;
    const struct label *labels = labels_of(table, own, &count);
    for (size_t i = 0; i < count; i++)
        if (ingest_label_add(table, set, stack_table_string(table, labels[i].key),
                             stack_table_string(table, labels[i].value), error) < 0)
            return -1;
    *set = labels_with(table, *set, LABEL_METRIC, profile->event);
    return 0;
}

static int add_rows(struct profile *all, const struct profile *profile, label_set_id common,
                    struct intern *series, struct error *error)
{
    if (profile->total.weight > TOTAL_MAX || profile->total.samples > TOTAL_MAX)
        return error_set(error, EDQUOT, "its values add up to more than the limit of 2^56");
    VECTOR(label_set_id) settled = {0}; /* by a row's own labels */
    int result = 0;
    vector_each (row, &profile->rows) {
        label_set_id *labels = vector_at(&settled, row->labels);
        if (!*labels) {
            *labels = common;
            if ((result = series_labels(profile, row->labels, labels, error)) < 0)
                break;
            if (intern_add(series, labels, sizeof *labels) >= INGEST_SERIES_MAX) {
                result = error_set(error, EDQUOT,
                                   "its labels make more series than the limit of %d in one upload",
                                   INGEST_SERIES_MAX);
                break;
            }
        }
        if (row->amount.weight)
            vector_push(&all->rows,
                        (struct profile_row){row->thread, row->stack, row->amount, *labels});
    }
    vector_free(&settled);
    return result;
}

/* An empty snapshot is a level of 0, so it gets a row too, by which a selector finds its sender.
 * The hidden rows come last, since the first series bears the losses. */
static int add_snapshot(struct profile *all, const struct profile *profile,
                        const struct ingest_name *name, const struct upload *facts,
                        struct intern *series, struct error *error)
{
    label_set_id labels = snapshot_mark(
        all->table, labels_with(all->table, name->labels, LABEL_METRIC, profile->event));
    if (add_rows(all, profile, labels, series, error) < 0)
        return -1;
    if (!profile->total.weight)
        vector_push(&all->rows, (struct profile_row){.labels = labels});
    snapshot_times_add(all, labels, name->session, facts->start_wall_ns, facts->end_wall_ns);
    return 0;
}

/* All metrics go in one upload, so that they are stored together or not at all. */
static int make_upload(const struct ingest_body *body, const struct ingest_name *name,
                       const struct upload *facts, const char *key, struct stack_table *table,
                       struct upload *upload, struct error *error)
{
    const struct profile_list *list = &body->list;
    struct profile *all = profile_new(table);
    struct intern series = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < list->profiles.count; i++) {
        const struct profile *profile = list->profiles.items[i];
        result = body->gauges >> i & 1 ? add_snapshot(all, profile, name, facts, &series, error)
                                       : add_rows(all, profile, name->labels, &series, error);
    }
    intern_free(&series);
    const char *metric = list->profiles.count ? list->profiles.items[0]->event : METRIC_CPU;
    if (result == 0)
        upload_from_profile(upload, all, labels_with(table, name->labels, LABEL_METRIC, metric),
                            key);
    profile_free(all);
    return result;
}

int ingest_read(const struct ingest_call *call, const struct ingest_limits *limits,
                struct stack_table *table, struct upload *upload, struct error *error)
{
    struct ingest_name name;
    struct upload facts = {0};
    if (ingest_name_read(call->name, table, &name, error) < 0 ||
        read_times(call, limits, &facts, error) < 0 ||
        read_number("X-Cst-Lost", call->lost, TOTAL_MAX, &facts.losses.lost, error) < 0 ||
        read_number("X-Cst-Dropped", call->dropped, TOTAL_MAX, &facts.losses.dropped, error) < 0)
        return -1;
    struct ingest_body body = {0};
    struct profile_list *list = &body.list;
    const char *key = call->key && *call->key ? call->key : NULL;
    int result = ingest_body_read(call, name.type, limits->read, table, &body, error)
                     ?: make_upload(&body, &name, &facts, key, table, upload, error);
    /* A file that `cst sample` wrote tells its own losses. */
    if (!call->lost && list->profiles.count && list->profiles.items[0]->lost <= TOTAL_MAX)
        facts.losses.lost = list->profiles.items[0]->lost;
    profile_list_free(list);
    upload->start_wall_ns = facts.start_wall_ns;
    upload->end_wall_ns = facts.end_wall_ns;
    upload->skew_ns = facts.skew_ns;
    upload->losses = facts.losses;
    return result;
}
