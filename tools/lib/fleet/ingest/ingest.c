#include "fleet/ingest/ingest.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/gzip.h"
#include "base/io/text_file.h"
#include "base/json.h"
#include "fleet/snapshot_times.h"
#include "fleet/spread.h"
#include "profile/formats/folded_read.h"
#include "profile/formats/pprof_read.h"
#include "profile/gauge.h"
#include "store/selector.h"
#include "store/time_spec.h"

/* What the last dotted part of a name may be, as in "shop.alloc_space". */
struct profile_type {
    const char *suffix;
    const char *stem;  /* of the metric's name */
    const char *units; /* of folded numbers, unless the call says */
};

struct ingest_name {
    label_set_id labels;
    const struct profile_type *type;
    const char *session; /* by which Pyroscope's clients tell their processes apart, or "" */
};

/* One profile for each metric, whose name is its `event`. */
struct ingest_body {
    struct profile_list list;
    uint32_t gauges; /* a bit for each of them that is a snapshot. A pprof has at most 16 types */
};

/* The name of an upload, its labels, and the names of metrics. */

static const struct profile_type types[] = {
    {"cpu", "cpu", "samples"},
    {"itimer", "cpu", "samples"},
    {"wall", "wall", "samples"},
    {"alloc_objects", "alloc_objects", "objects"},
    {"alloc_space", "alloc_space", "bytes"},
    {"inuse_objects", "inuse_objects", "objects"},
    {"inuse_space", "inuse_space", "bytes"},
    {"alloc_in_new_tlab_objects", "alloc_in_new_tlab_objects", "objects"},
    {"alloc_in_new_tlab_bytes", "alloc_in_new_tlab", "bytes"},
    {"alloc_outside_tlab_objects", "alloc_outside_tlab_objects", "objects"},
    {"alloc_outside_tlab_bytes", "alloc_outside_tlab", "bytes"},
    {"live", "live", "objects"},
    {"goroutines", "goroutines", "goroutines"},
    {"exceptions", "exceptions", "objects"},
    {"mutex_count", "mutex", "lock_samples"},
    {"mutex_duration", "mutex_duration", "lock_nanoseconds"},
    {"block_count", "block", "lock_samples"},
    {"block_duration", "block_duration", "lock_nanoseconds"},
    {"lock_count", "lock", "lock_samples"},
    {"lock_duration", "lock_duration", "lock_nanoseconds"},
};

/* Leaves a word that a selector can hold without quotes. */
static void add_word(struct text *word, const char *raw)
{
    if (isdigit((unsigned char)*raw))
        text_add_char(word, '_');
    for (; *raw; raw++)
        text_add_char(word, isalnum((unsigned char)*raw) ? *raw : '_');
}

/* "alloc_space" in bytes is "alloc_space_bytes". The name lives in the profile's table. */
static const char *ingest_metric_name(const struct profile *profile, const char *stem)
{
    const char *unit = profile->weight_is_time    ? "_nanoseconds"
                       : profile->weight_is_bytes ? "_bytes"
                                                  : "_count";
    struct text name = {0};
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): every pprof type has a name */
    add_word(&name, stem + strspn(stem, "_")); /* names that begin with __ are the store's */
    if (name.length > INGEST_KEY_MAX)
        text_truncate(&name, INGEST_KEY_MAX);
    if (!has_extension(text_string(&name), unit))
        text_add(&name, unit);
    string_id id = stack_table_add_string(profile->table, text_string(&name));
    text_free(&name);
    return stack_table_string(profile->table, id);
}

/* Pyroscope's clients send their own state as __session_id__ and the like, and tracing gives each
 * span an id. Either would make new series without end. */
static bool is_left_out(const char *key)
{
    return has_prefix(key, "__") || strcmp(key, "span_id") == 0 || strcmp(key, "trace_id") == 0 ||
           strcmp(key, "profile_id") == 0;
}

static int check_label(const char *key, const char *value, struct error *error)
{
    if (strlen(key) > INGEST_KEY_MAX)
        return error_set(error, EDQUOT,
                         "the label '%s' has a name longer than the limit of %d bytes",
                         excerpt_of(key, strlen(key)).text, INGEST_KEY_MAX);
    if (strlen(value) > INGEST_VALUE_MAX)
        return error_set(error, EDQUOT,
                         "the label '%s' has a value longer than the limit of %d bytes", key,
                         INGEST_VALUE_MAX);
    return 0;
}

/* Adds a sender's label to a set, unless it is one that stores do without. */
static int ingest_label_add(struct stack_table *table, label_set_id *set, const char *key,
                            const char *value, struct error *error)
{
    struct text word = {0}, printable = {0};
    add_word(&word, key);
    key = text_string(&word);
    bool kept = *key && *value && !is_left_out(key);
    int result = kept ? check_label(key, value, error) : 0;
    if (kept && result == 0) {
        text_add_printable_string(&printable, value);
        *set = labels_with(table, *set, key, text_string(&printable));
    }
    text_free(&word);
    text_free(&printable);
    size_t count;
    const struct label *labels = labels_of(table, *set, &count);
    size_t own = 0;
    for (size_t i = 0; i < count; i++)
        own += !is_left_out(stack_table_string(table, labels[i].key));
    if (own > INGEST_LABELS_MAX)
        return error_set(error, EDQUOT, "it has more labels than the limit of %d",
                         INGEST_LABELS_MAX);
    return result;
}

static char *trimmed(char *string)
{
    char *end = string + strlen(string);
    while (end > string && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return string + strspn(string, " \t\r\n");
}

static int name_add_label(struct stack_table *table, struct ingest_name *name, const char *key,
                          const char *value, struct error *error)
{
    if (strcmp(key, "__session_id__") == 0 && strlen(value) <= INGEST_VALUE_MAX)
        name->session = stack_table_keep(table, value);
    return ingest_label_add(table, &name->labels, key, value, error);
}

/* As in Pyroscope, there is no quoting: a value runs to the next comma. */
static int read_labels(char *list, struct stack_table *table, struct ingest_name *name,
                       struct error *error)
{
    size_t length = strlen(list);
    if (!length || list[length - 1] != '}')
        return error_usage(error, "the name's labels do not end in }");
    list[length - 1] = '\0';
    for (char *pair; (pair = strsep(&list, ","));) {
        char *key = trimmed(strsep(&pair, "="));
        if (!*key && !pair)
            continue;
        if (!*key || !pair)
            return error_usage(error, "the name's label '%s' is not key=value",
                               excerpt_of(*key ? key : pair, strlen(*key ? key : pair)).text);
        if (name_add_label(table, name, key, trimmed(pair), error) < 0)
            return -1;
    }
    return 0;
}

static const struct profile_type *cut_type(char *service)
{
    char *dot = strrchr(service, '.');
    for (size_t i = 0; dot && i < ARRAY_LENGTH(types); i++) {
        if (strcmp(dot + 1, types[i].suffix) == 0) {
            *dot = '\0';
            return &types[i];
        }
    }
    return &types[0];
}

/* Reads "SERVICE.TYPE{key=value,...}". Without a known type, it is CPU time. */
static int ingest_name_read(const char *text, struct stack_table *table, struct ingest_name *name,
                            struct error *error)
{
    char *copy = xstrdup(text ?: ""), *rest = copy;
    char *service = trimmed(strsep(&rest, "{"));
    *name = (struct ingest_name){NO_LABELS, cut_type(service), ""};
    int result = *service ? ingest_label_add(table, &name->labels, "service", service, error)
                          : error_usage(error, "the parameter `name` must name a service, as in "
                                               "name=shop.cpu{region=eu}");
    if (result == 0 && rest)
        result = read_labels(trimmed(rest), table, name, error);
    free(copy);
    return result;
}

/* The two text formats of an upload. People send files with curl, so any encoding may come. */

static const struct {
    const char *name;
    enum weight_unit unit;
} known_units[] = {
    {"samples", UNIT_SAMPLES},
    {"objects", UNIT_EVENTS},
    {"goroutines", UNIT_EVENTS},
    {"lock_samples", UNIT_EVENTS},
    {"count", UNIT_EVENTS},
    {"bytes", UNIT_BYTES},
    {"lock_nanoseconds", UNIT_NANOSECONDS},
    {"nanoseconds", UNIT_NANOSECONDS},
    {"microseconds", UNIT_MICROSECONDS},
};

static bool is_ascii(struct byte_span text)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (unsigned char)text.bytes[i];
    return bits < 0x80 && !memchr(text.bytes, '\0', text.size);
}

/* As UTF-8, with `ending` after each line that is not blank. */
static int rewrite(struct byte_span text, const char *ending, struct text *plain,
                   struct error *error)
{
    if (gzip_has_magic(text.bytes, text.size)) /* text_file would unpack it, with no limit */
        return error_set(error, 0, "it is gzipped more than once");
    FILE *stream = fmemopen((void *)text.bytes, text.size, "r");
    if (!stream)
        return error_errno(error, "cannot read it");
    struct text_file file;
    int result = text_file_open(&file, stream, "it", error);
    while (result >= 0 && (result = text_file_next(&file, error)) > 0) {
        trim_spaces(&file.at, &file.end);
        text_add_bytes(plain, file.at, (size_t)(file.end - file.at));
        text_add(plain, file.at < file.end ? ending : "\n");
    }
    text_file_close(&file);
    fclose(stream);
    return result;
}

/* folded_read keeps a record of each line, which is many times the size of a short one. */
static int check_lines(struct byte_span text, size_t limit, struct error *error)
{
    size_t feeds = 0, returns = 0;
    for (size_t i = 0; text.size > limit && i < text.size; i++) {
        feeds += text.bytes[i] == '\n';
        returns += text.bytes[i] == '\r';
    }
    if (feeds > limit || returns > limit)
        return error_set(error, EFBIG, "it has more lines than the limit of %zu", limit);
    return 0;
}

/* Folded stacks, or with `counted` false, a line for each sample. */
static struct profile *ingest_folded_read(struct byte_span text, bool counted, const char *units,
                                          struct read_limits limits, struct stack_table *table,
                                          struct error *error)
{
    size_t found = 0;
    while (found < ARRAY_LENGTH(known_units) && strcmp(known_units[found].name, units) != 0)
        found++;
    if (found == ARRAY_LENGTH(known_units)) {
        error_usage(error,
                    "units=%s is none of samples, nanoseconds, microseconds, bytes and count",
                    excerpt_of(units, strlen(units)).text);
        return NULL;
    }
    struct text plain = {0};
    int result = 0;
    if (text.size && (!counted || !is_ascii(text))) {
        result = rewrite(text, counted ? "\n" : " 1\n", &plain, error);
        text = (struct byte_span){text_string(&plain), plain.length};
    }
    struct notes notes = {0};
    struct profile *profile = NULL;
    if (result == 0 && check_lines(text, limits.calls, error) == 0)
        profile = folded_read(text.bytes, text.size, known_units[found].unit, limits, table, &notes,
                              error);
    if (!profile)
        error->kind = ERROR_FAILED; /* the fault is in the profile, not in the call */
    notes_free(&notes);
    text_free(&plain);
    return profile;
}

/* From the body of an upload to a profile for each of its metrics. */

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
    rate_hz = rate_hz > 0 ? rate_hz : profile->rate_hz;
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

int ingest_check_encoding(const struct ingest_call *call, struct error *error)
{
    const char *encoding = call->content_encoding;
    if (encoding && *encoding && !is(encoding, "gzip") && !is(encoding, "x-gzip") &&
        !is(encoding, "identity"))
        return error_set(error, ENOTSUP, "the Content-Encoding '%s' is not read: send gzip or none",
                         excerpt_of(encoding, strlen(encoding)).text);
    return 0;
}

int ingest_unpack(struct byte_span *body, size_t limit, struct text *plain, struct error *error)
{
    if (gzip_has_magic(body->bytes, body->size)) {
        if (gunzip_all(body->bytes, body->size, limit, plain, error) < 0)
            return -1;
        *body = (struct byte_span){text_string(plain), plain->length};
    }
    if (body->size > limit)
        return error_set(error, EFBIG, "it exceeds the limit of %s", bytes_text(limit).text);
    return 0;
}

static int check_form_of_body(const struct ingest_call *call, struct error *error)
{
    const char *format = call->format;
    if (call->content_type && has_prefix(call->content_type, "binary/octet-stream+"))
        format = strchr(call->content_type, '+') + 1;
    if (format && *format && !is(format, "folded") && !is(format, "collapsed") &&
        !is(format, "lines") && !is(format, "pprof"))
        return error_set(error, ENOTSUP, "the format '%s' is not read: send folded, lines or pprof",
                         excerpt_of(format, strlen(format)).text);
    return ingest_check_encoding(call, error);
}

static int ingest_body_read(const struct ingest_call *call, const struct profile_type *type,
                            struct read_limits limits, struct stack_table *table,
                            struct ingest_body *read, struct error *error)
{
    const struct body_reader reader = {call,        type,          limits, table,
                                       &read->list, &read->gauges, error};
    struct byte_span body = call->body;
    struct text plain = {0};
    int result =
        check_form_of_body(call, error) ?: ingest_unpack(&body, limits.bytes, &plain, error);
    if (result == 0)
        result = form_data_is(call->content_type) ? read_form(&reader, body)
                 : !is(call->format, "pprof")     ? read_text(&reader, body)
                 : body.size ? read_pprof(&reader, body, (struct byte_span){0}, NULL)
                             : 0;
    text_free(&plain);
    return result;
}

/* The call as a whole. */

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

static int set_times(const struct ingest_call *call, const struct ingest_limits *limits,
                     uint64_t start_ns, uint64_t end_ns, struct upload *upload, struct error *error)
{
    uint64_t now_ns = call->arrived_wall_ns;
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

static int read_times(const struct ingest_call *call, const struct ingest_limits *limits,
                      struct upload *upload, struct error *error)
{
    const char *from = call->from && *call->from ? call->from : NULL;
    const char *until = call->until && *call->until ? call->until : NULL;
    uint64_t now_ns = call->arrived_wall_ns, start_ns = 0, end_ns = 0;
    if (read_time("`from`", from ?: until ?: "now", now_ns, &start_ns, error) < 0 ||
        read_time("`until`", until ?: from ?: "now", now_ns, &end_ns, error) < 0)
        return -1;
    /* When Pyroscope's Go client is flushed, it rounds `until` down, often to before `from`. */
    return set_times(call, limits, start_ns, end_ns > start_ns ? end_ns : start_ns, upload, error);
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
    if (result == 0) {
        label_set_id labels =
            spread_mark(table, name->labels, facts->end_wall_ns - facts->start_wall_ns);
        upload_from_profile(upload, all, labels_with(table, labels, LABEL_METRIC, metric), key);
        upload->start_wall_ns = facts->start_wall_ns;
        upload->end_wall_ns = facts->end_wall_ns;
        upload->skew_ns = facts->skew_ns;
        upload->losses = facts->losses;
    }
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
    int result = ingest_body_read(call, name.type, limits->read, table, &body, error);
    /* A file that `cst sample` wrote tells its own losses. */
    if (!call->lost && list->profiles.count && list->profiles.items[0]->lost <= TOTAL_MAX)
        facts.losses.lost = list->profiles.items[0]->lost;
    result = result ?: make_upload(&body, &name, &facts, key, table, upload, error);
    profile_list_free(list);
    return result;
}

/* A profile of the push call. Its labels say what /ingest has in its name and its form. */

static const char *pushed_value(const struct pushed_profile *pushed, const char *key)
{
    for (size_t i = 0; i < pushed->label_count; i++)
        if (strcmp(pushed->labels[i].key, key) == 0 && *pushed->labels[i].value)
            return pushed->labels[i].value;
    return NULL;
}

static int read_pushed_name(const struct pushed_profile *pushed, struct stack_table *table,
                            struct ingest_name *name, struct error *error)
{
    *name = (struct ingest_name){NO_LABELS, &types[0], ""};
    /* Some labels are left out, so this is above the limit on those that stay. */
    if (pushed->label_count > (size_t)4 * INGEST_LABELS_MAX)
        return error_set(error, EDQUOT, "it has more labels than the limit of %d",
                         INGEST_LABELS_MAX);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (is(pushed_value(pushed, "__name__"), types[i].suffix))
            name->type = &types[i];
    for (size_t i = 0; i < pushed->label_count; i++) {
        const struct pushed_label *label = &pushed->labels[i];
        if (strcmp(label->key, "service_name") != 0 &&
            name_add_label(table, name, label->key, label->value, error) < 0)
            return -1;
    }
    const char *service = pushed_value(pushed, "service_name") ?: pushed_value(pushed, "service");
    return name_add_label(table, name, "service", service ?: "unknown_service", error);
}

/* The sample_type_config with which Pyroscope's Go client sends the same kind of profile, so that
 * both calls give the same metrics. */
static json_t *pushed_config(const char *kind)
{
    bool is_mutex = is(kind, "mutex") || is(kind, "godeltaprof_mutex");
    if (is_mutex || is(kind, "block") || is(kind, "godeltaprof_block"))
        return json_pack("{s{ss} s{ss}}", "contentions", "display-name",
                         is_mutex ? "mutex_count" : "block_count", "delay", "display-name",
                         is_mutex ? "mutex_duration" : "block_duration");
    return json_pack("{s{ss}}", "goroutine", "display-name", "goroutines");
}

/* __delta__ says whether the server has to subtract the previous profile. Without it, Pyroscope
 * does so for the two kinds of allocations in a Go heap profile. But what Alloy scrapes is always
 * a difference, and it has no __delta__ if the program itself subtracted. */
static bool holds_totals(const struct pushed_profile *pushed, const char *metric)
{
    const char *delta = pushed_value(pushed, "__delta__");
    if (delta)
        return is(delta, "true");
    return is(pushed_value(pushed, "__name__"), "memory") &&
           (is(metric, "alloc_objects_count") || is(metric, "alloc_space_bytes")) &&
           !is(pushed_value(pushed, "otel.scope.name"), "com.grafana.alloy/pyroscope.scrape");
}

/* A server here keeps no previous profile, as the next may go to another server. */
static void leave_out_totals(struct pushed_profile *pushed, struct ingest_body *body)
{
    for (size_t i = 0; i < body->list.profiles.count; i++) {
        struct profile *profile = body->list.profiles.items[i];
        if (body->gauges >> i & 1 || !holds_totals(pushed, profile->event))
            continue;
        pushed->left_out_totals |= profile->rows.count > 0;
        profile->rows.count = 0;
    }
}

/* Alloy's eBPF profiles, and those that it scrapes from godeltaprof, tell only when they ended, and
 * its interval is a setting. They stay without a length: see query/instants.h. */
static int read_pushed_times(const struct ingest_call *call, const struct ingest_limits *limits,
                             const struct profile_list *list, struct upload *upload,
                             struct error *error)
{
    uint64_t now_ns = call->arrived_wall_ns, start_ns = 0, length_ns = 0;
    if (list->profiles.count) {
        start_ns = list->profiles.items[0]->start_wall_ns;
        length_ns = list->profiles.items[0]->end_ns;
    }
    start_ns = start_ns ?: now_ns;
    /* A profile cannot arrive before it is half over, so the time of such a one is its end. */
    if (start_ns + length_ns / 2 > now_ns && length_ns <= start_ns)
        start_ns -= length_ns;
    return set_times(call, limits, start_ns, start_ns + length_ns, upload, error);
}

/* A request is stored one profile at a time, so its retry must find those that were stored. Equal
 * bytes are the same profile only if they hold its time or come with an id; else this is NULL. */
static char *pushed_key(const struct ingest_call *call, const struct pushed_profile *pushed,
                        const struct profile_list *list)
{
    const char *key = call->key ?: "";
    if (!*key && !*pushed->id && !(list->profiles.count && list->profiles.items[0]->start_wall_ns))
        return NULL;
    uint64_t hash = XXH3_64bits_withSeed(pushed->pprof.bytes, pushed->pprof.size, 0);
    for (size_t i = 0; i < pushed->label_count; i++) {
        hash = XXH3_64bits_withSeed(pushed->labels[i].key, strlen(pushed->labels[i].key), hash);
        hash = XXH3_64bits_withSeed(pushed->labels[i].value, strlen(pushed->labels[i].value), hash);
    }
    return xasprintf("%016" PRIx64 " %s %s", hash, pushed->id, key);
}

int ingest_read_pushed(const struct ingest_call *call, struct pushed_profile *pushed,
                       const struct ingest_limits *limits, struct stack_table *table,
                       struct upload *upload, struct error *error)
{
    struct ingest_name name;
    if (gzip_has_magic(pushed->pprof.bytes, pushed->pprof.size))
        return error_set(error, 0, "a profile is gzipped more than once");
    if (read_pushed_name(pushed, table, &name, error) < 0)
        return -1;
    struct ingest_body body = {0};
    struct upload facts = {0};
    const struct body_reader reader = {
        &(struct ingest_call){0}, name.type, limits->read, table, &body.list, &body.gauges, error};
    json_t *config = pushed_config(pushed_value(pushed, "__name__"));
    int result = read_pprof(&reader, pushed->pprof, (struct byte_span){0}, config)
                     ?: read_pushed_times(call, limits, &body.list, &facts, error);
    if (result == 0) {
        leave_out_totals(pushed, &body);
        char *key = pushed_key(call, pushed, &body.list);
        result = make_upload(&body, &name, &facts, key, table, upload, error);
        free(key);
    }
    json_decref(config);
    profile_list_free(&body.list);
    return result;
}
